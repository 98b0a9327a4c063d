"""Any run of edits, verdicts, cuts, uploads, undos and restarts by two editors, beside a plain record of each."""

import shutil
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from flat_spectra import grating
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import lyatoolkit as lya
from lyatoolkit.core.errors import NothingLeft
from lyatoolkit.fitting.store import Conflict

CATALOGUE = {"Q-1": 0.1, "Q-2": 0.22, "Q-3": None}
BLUE = {name: grating(name, 1150, 1620) for name in CATALOGUE}
RED = {name: grating(name, 1600, 1750) for name in CATALOGUE}

who = st.sampled_from([0, 1])
names = st.sampled_from(list(CATALOGUE))


@dataclass(frozen=True)
class Work:
    """What a person has done to one object."""

    verdict: str | None = None
    knots: tuple = ()
    masks: tuple = ()
    note: str = ""
    z: float | None = None
    bal: bool = False


class Sittings(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.work = dict.fromkeys(CATALOGUE, Work())
        self.max_z, self.fit_all, self.count = 0.2, False, 0
        self.spelling = {name: name for name in CATALOGUE}
        self.files = {(name, "blue") for name in CATALOGUE}
        sample = lya.CosSample(None, None, self.folder / "uploads")
        for name, content in BLUE.items():
            sample.add_upload(f"{name}_blue.fits", content)
        sample.add_upload("first.csv", b"name,z\nQ-1,0.1\nQ-2,0.22")
        self.queues = [self.open(), self.open()]
        self.steps = [[], []]  # for each editor: the object, and the work before and after

    def teardown(self):
        shutil.rmtree(self.folder)

    def open(self):
        return lya.FitQueue(lya.CosSample(None, None, self.folder / "uploads"), self.folder / "fits")

    def forget(self, name, editors=(0, 1)):
        for editor in editors:
            self.steps[editor] = [step for step in self.steps[editor] if step[0] != name]

    def edit(self, who, name, action, **changes):
        queue = self.queues[who]
        after = replace(self.work[name], **changes)
        if self.spelling[name] not in queue.spectra.ids or after == self.work[name]:
            return
        action(queue.editor(self.spelling[name]))
        self.steps[who].append((name, self.work[name]))
        self.forget(name, [1 - who])
        self.work[name] = after

    @rule(who=who, name=names)
    def add_knot(self, who, name):
        self.count += 1
        knot = (1350.03 + 3 * self.count, 2.05)
        self.edit(who, name, lambda editor: editor.add_knot(*knot), knots=(*self.work[name].knots, knot))

    @rule(who=who, name=names)
    def mask(self, who, name):
        self.count += 1
        mask = (1240.0 + self.count, 1240.5 + self.count)
        self.edit(who, name, lambda editor: editor.mask(*mask), masks=(*self.work[name].masks, mask))

    @rule(who=who, name=names, verdict=st.sampled_from(["accepted", "rejected"]))
    def judge(self, who, name, verdict):
        self.edit(who, name, lambda editor: editor.set_state(verdict), verdict=verdict)

    @rule(who=who, name=names, z=st.sampled_from([0.12, 0.23]))
    def type_redshift(self, who, name, z):
        self.edit(who, name, lambda editor: editor.set_redshift(z), z=z)

    @rule(who=who, name=names)
    def flag(self, who, name):
        bal = not self.work[name].bal
        self.edit(who, name, lambda editor: editor.set_flags(bal=bal), bal=bal)

    @rule(name=names, keep_mine=st.booleans())
    def write_notes_at_once(self, name, keep_mine):
        if self.spelling[name] not in self.queues[0].spectra.ids:
            return
        self.count += 1
        first, second = (queue.editor(self.spelling[name]) for queue in self.queues)
        first.set_note(f"first {self.count}")
        try:
            second.set_note(f"second {self.count}")
        except Conflict:
            second.keep_mine() if keep_mine else second.take_saved()
        everywhere = "".join(path.read_text() for path in self.folder.glob("fits/**/*.json"))
        assert f"first {self.count}" in everywhere
        assert f"second {self.count}" in everywhere
        self.work[name] = replace(self.work[name], note=f"{'second' if keep_mine else 'first'} {self.count}")
        self.restart(0)
        self.restart(1)

    @rule(who=who)
    def undo(self, who):
        queue = self.queues[who]
        in_reach = [step for step in self.steps[who] if self.spelling[step[0]] in queue.spectra.ids]
        editor = queue.undo()
        assert (editor is None) == (not in_reach)
        if in_reach:
            name, before = in_reach[-1]
            assert editor is queue.current
            assert editor.fit.id == self.spelling[name]
            self.steps[who] = [step for step in self.steps[who] if step is not in_reach[-1]]
            self.forget(name, [1 - who])
            self.work[name] = before

    @rule(who=who, max_z=st.sampled_from([0.11, 0.2, 0.3]), fit_all=st.booleans())
    def cut(self, who, max_z, fit_all):
        self.max_z, self.fit_all = max_z, fit_all
        self.queues[who].sample.set_cuts(lya.CosCuts(max_z=max_z))
        self.queues[who].sample.set_fit_all(fit_all)

    @rule(who=who, name=names, arm=st.sampled_from(["red", "red", "blue"]))
    def add_or_remove_a_file(self, who, name, arm):
        sample, file = self.queues[who].sample, f"{name}_{arm}.fits"
        is_there = (name, arm) in self.files
        if is_there == ((name, "red" if arm == "blue" else "blue") in self.files) == (arm == "blue"):
            return  # the red arm is never there alone
        self.files ^= {(name, arm)}
        if is_there:
            sample.remove_upload(file)
        else:
            sample.add_upload(file, (RED if arm == "red" else BLUE)[name])
        if arm == "blue":
            self.forget(name)

    @rule(who=who, name=st.sampled_from(["Q-1", "Q-2"]))
    def spell_otherwise(self, who, name):
        if (name, "blue") not in self.files:
            return
        self.count += 1
        self.spelling[name] = name.replace("Q-", "q ") if self.spelling[name] == name else name
        row = f"name,z\n{self.spelling[name]},{CATALOGUE[name]}"
        self.queues[who].sample.add_upload(f"{self.count}.csv", row.encode())
        self.forget(name)

    @rule(who=who)
    def restart(self, who):
        self.queues[who], self.steps[who] = self.open(), []

    def is_member(self, name):
        work = self.work[name]
        z = work.z or CATALOGUE[name]
        passes = z is not None and (self.fit_all or z < self.max_z)
        return (name, "blue") in self.files and passes and work.verdict != "rejected" and not work.bal

    @invariant()
    def no_edit_is_lost_and_the_library_is_what_was_decided(self):
        members = {self.spelling[name] for name in CATALOGUE if self.is_member(name)}
        for queue in self.queues:
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always")
                try:
                    library = lya.build_library(queue)
                    announced = "".join(str(warning.message) for warning in warned)
                except NothingLeft:
                    library = None
            assert set(library.ids if library else []) == members

            saved = {fit.id: fit for fit in queue.store.fits()}
            for name, work in self.work.items():
                id = self.spelling[name]
                fit = queue.fits().get(id) or saved.get(id)
                if fit is None:
                    assert work == Work()
                    continue
                verdict = fit.state if fit.state in ("accepted", "rejected") else None
                knots = tuple(knot for knot in map(tuple, fit.continuum.knots) if knot[1] == 2.05)
                assert Work(verdict, knots, fit.masks, fit.note, fit.z, fit.bal) == work
                if library and id not in members and work != Work() and verdict != "rejected" and not work.bal:
                    assert id in announced


TestSittings = Sittings.TestCase
TestSittings.settings = settings(
    max_examples=8, stateful_step_count=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
