"""Which spectra in a set of files are of one object, and what that object is called."""

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lyatoolkit.core.constants import Id

from .matching import FIBRE_RADIUS, SURVEY_IDS
from .names import file_stem, folder_of, is_archive_name, loose_key
from .positions import directions
from .target import Source, Target

SAME_REDSHIFT = 0.02
SAME_POINTING = 60  # arcseconds; spectra further apart are of two objects, even if a header calls both "QSO 1"

Pair = tuple[int, int]


def by_object(sources: Sequence[Source]) -> list[list[Source]]:
    """The sources in groups, in the order of the files. All of a group have the object's id."""
    sources = _with_folders(sources)
    stated_names = {name for source in sources for name in _names(source.target)}
    sure = _sharing(_sure_keys(source) for source in sources)
    by_name = _sharing(_likely_keys(source.target, stated_names) for source in sources)
    by_position = ((one, other) for one, other in _neighbours(sources) if sources[one].rows == sources[other].rows)
    likely = [pair for pair in [*by_name, *by_position] if not _differ(*(sources[place].target for place in pair))]

    groups = [[sources[place] for place in group] for group in _connected(len(sources), [*sure, *likely])]
    ids = [_shared_id([source.target for source in group]) for group in groups]
    counts = Counter(ids)
    return [
        _renamed(group, id if counts[id] == 1 else group[0].target.id) for group, id in zip(groups, ids, strict=True)
    ]


def _with_folders(sources: Sequence[Source]) -> list[Source]:
    """Files that only share a name across folders, such as a/spec.txt and b/spec.txt, take the folder into it."""
    folders_by_id = defaultdict(set)
    for source in sources:
        if source.target.named_after_file and not is_archive_name(file_stem(source.file.path)):
            folders_by_id[source.target.id].add(folder_of(source.file.path))
    placed = []
    for source in sources:
        target, folders = source.target, folders_by_id.get(source.target.id, ())
        if target.named_after_file and len(folders) > 1:
            folder = folder_of(source.file.path).relative_to(os.path.commonpath(list(folders)))
            id, *file_names = (_within(folder, str(name)) for name in (target.id, *target.file_names))
            source = replace(source, target=replace(target, id=id, file_names=tuple(file_names)))
        placed.append(source)
    return placed


def _within(folder: Path, name: str) -> str:
    """A name with its folder, which it may have already."""
    has_folder = name.partition("/")[0] == folder.name
    return ((folder.parent if has_folder else folder) / name).as_posix()


def _sure_keys(source: Source) -> list[Hashable]:
    target = source.target
    return [("id", target.id), *target.keys.items(), *source.rows]


def _names(target: Target) -> list[str]:
    """The loose keys of the names that a header, an archive or an arm's suffix shows to be an object's."""
    names = [] if target.named_after_file or not isinstance(target.id, str) else [target.id]
    if any(letter.isdigit() for letter in target.other_name):  # and not a word like "quasar"
        names.append(target.other_name)
    if target.named_after_file and len(set(target.file_names)) > 1:
        names.append(target.file_names[-1])
    return [loose_key(name) for name in names]


def _likely_keys(target: Target, stated_names: set[str]) -> list[str]:
    """A plain file's name counts only where it is some other file's object."""
    plain = {loose_key(target.id)} & stated_names if target.named_after_file else set()
    return [*_names(target), *plain]


def _sharing(keys_of_each: Iterable[Iterable[Hashable]]) -> Iterator[Pair]:
    """Pairs of places that have a key in common."""
    first_with: dict[Hashable, int] = {}
    for place, keys in enumerate(keys_of_each):
        for key in keys:
            if first_with.setdefault(key, place) != place:
                yield first_with[key], place


def _neighbours(sources: Sequence[Source]) -> list[Pair]:
    """Pairs of places at one position on the sky. Within one survey, ids have settled that already."""
    targets = {place: source.target for place, source in enumerate(sources) if "dec" in source.target.facts}
    if len(targets) < 2 or any(all(kind in target.keys for target in targets.values()) for kind in SURVEY_IDS):
        return []
    from scipy.spatial import KDTree

    places = np.array(list(targets))
    positions = np.array([(target.facts["ra"], target.facts["dec"]) for target in targets.values()])
    distinct, firsts, same_as = np.unique(positions, axis=0, return_index=True, return_inverse=True)
    close = KDTree(directions(*distinct.T)).query_pairs(FIBRE_RADIUS, output_type="ndarray")
    pairs = [*zip(places[firsts[same_as.ravel()]], places, strict=True), *places[firsts[close]]]
    return [(one, other) for one, other in pairs if sources[one].file != sources[other].file]


def _differ(one: Target, other: Target) -> bool:
    """Whether anything shows that two targets are different objects."""
    if any(one.keys[kind] != other.keys[kind] for kind in SURVEY_IDS if kind in one.keys and kind in other.keys):
        return True
    name, other_name = (loose_key(target.names[0]) if target.names else "" for target in (one, other))
    if name != other_name and name[:-1] == other_name[:-1] != "" and {name[-1:], other_name[-1:]} <= set("ABCD"):
        return True  # two images of a lensed quasar
    known = one.facts.keys() & other.facts.keys()
    if "name" in known and loose_key(one.facts["name"]) != loose_key(other.facts["name"]):
        return True
    if "z" in known and abs(one.facts["z"] - other.facts["z"]) > SAME_REDSHIFT:
        return True
    if "dec" not in known:
        return False
    here, there = (directions(target.facts["ra"], target.facts["dec"]) for target in (one, other))
    return bool(np.linalg.norm(here - there) > SAME_POINTING)


def _connected(count: int, pairs: Iterable[Pair]) -> list[list[int]]:
    """The places from 0 to `count` in groups, such that each pair lies within one."""
    group_of = [[place] for place in range(count)]
    for one, other in pairs:
        smaller, larger = sorted((group_of[one], group_of[other]), key=len)
        if smaller is not larger:
            larger += smaller
            for place in smaller:
                group_of[place] = larger
    return sorted(sorted(group) for place, group in enumerate(group_of) if group[0] == place)


def _shared_id(targets: list[Target]) -> Id:
    """The first id that is more than a file's name. Failing that, the name that the files have in common."""
    stated = [target.id for target in targets if not target.named_after_file]
    if stated or len({target.id for target in targets}) == 1:
        return (stated or [targets[0].id])[0]
    in_files = {target.file_names[-1] for target in targets if target.file_names}
    return in_files.pop() if len(in_files) == 1 else targets[0].other_name or targets[0].id


def _renamed(group: list[Source], id: Id) -> list[Source]:
    """The sources under one id. Their former ids stay among their names, for catalogues of absorbers."""
    return [source if source.target.id == id else replace(source, target=source.target.renamed(id)) for source in group]
