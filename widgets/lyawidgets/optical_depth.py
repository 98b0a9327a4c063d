"""τ_eff with its cuts, bins and corrections as live controls."""

from functools import partial
from typing import Any

from ipywidgets import HTML, Checkbox, Dropdown, FloatSlider, IntRangeSlider, VBox

from lyatoolkit import LyaError, OpticalDepth, Transmissions, tau_eff_from
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Curve, FilePath
from lyatoolkit.core.errors import tally
from lyatoolkit.deltas.mean_flux import as_mean_flux
from lyatoolkit.plots.screen import on_screen
from lyatoolkit.tau.corrections import CORRECTIONS
from lyatoolkit.tau.edges import redshift_edges
from lyatoolkit.tau.sightlines import WIDEST

from .choices import Choices
from .controls import SNUG, Problem, control_row, slider_look
from .figure import FigureSlot
from .markup import summary_html, text
from .saving import FigureSaver

ESTIMATORS = {"−ln of the mean flux": "mean flux", "clipped mean of −ln (the paper's)": "turner2024"}
BIN_WIDTHS = (0.05, 0.1, 0.2, 0.3)
NARROWEST_BIN = 0.005
WIDEST_BIN = 10


class OpticalDepthExplorer(VBox):
    """A view that measures τ_eff anew whenever its cuts, bins, estimator or corrections change.

    Parameters
    ----------
    transmissions : Transmissions
        The forests, from `Transmissions(spectra, continua)`.
    bin_width : float, default 0.1
        The width in redshift that the bins have at first.
    mean_flux : callable or float, optional
        A mock's true mean transmission as a function of redshift, whose τ_eff is drawn too.
    output : Analysis, str or Path, optional
        The folder in which its choices are kept, so that they come back after a restart, and its figures are saved.

    Attributes
    ----------
    result : OpticalDepth
        The measurement for the controls as they stand. A choice that is refused is taken back.
    """

    result: OpticalDepth

    def __init__(
        self,
        transmissions: Transmissions,
        bin_width: float = 0.1,
        mean_flux: Curve | float | None = None,
        output: FilePath | None = None,
    ) -> None:
        expected = "what Transmissions(spectra, continua) gives"
        self._transmissions = arguments.instance(transmissions, "transmissions", Transmissions, expected)
        bin_width = arguments.number(bin_width, "bin_width", NARROWEST_BIN, WIDEST_BIN)
        self._mean_flux = None if mean_flux is None else as_mean_flux(mean_flux)

        slider = slider_look(270)
        shortest, longest = WIDEST
        widths = sorted({*BIN_WIDTHS, bin_width})
        self._snr = FloatSlider(
            value=5, min=0, max=20, step=0.5, description="S/N at least", readout_format=".1f", **slider
        )
        self._rest = IntRangeSlider(value=(1070, 1160), min=shortest, max=longest, step=5, readout=False, **slider)
        self._bal = Checkbox(description="Keep BALs", indent=False, **SNUG)
        self._width = Dropdown(options=widths, value=bin_width, description="Bin width", **SNUG)
        self._estimator = Dropdown(options=ESTIMATORS, description="Estimator", **SNUG)
        self._corrections = {name: Checkbox(value=True, description=name, indent=False, **SNUG) for name in CORRECTIONS}
        self._problem = Problem()
        self._view = FigureSlot()
        self._facts = HTML()

        self._choices = Choices(output, "optical_depth", transmissions.settings["simulated"], self._problem)
        self._is_taking_back = False

        cuts = {"min_snr": self._snr, "rest_range": self._rest, "keep_bal": self._bal}
        method = {"bin_width": self._width, "estimator": self._estimator}
        self._controls = cuts | method | self._corrections
        saver = FigureSaver(lambda: ("tau_eff", self.result.plot(self._mean_flux)), output, self._problem)
        rows = [cuts.values(), [*method.values(), saver], [HTML("Correct for"), *self._corrections.values()]]
        super().__init__([*(control_row(list(row)) for row in rows), self._problem, self._view, self._facts])
        self._start()
        for name, control in self._controls.items():
            control.observe(partial(self._change, name), "value")

    @property
    def options(self) -> dict[str, Any]:
        """The controls as they stand, as keyword arguments for `tau_eff_from` or `measure_tau_eff`."""
        return {
            "z_edges": redshift_edges(self._width.value),
            "rest_range": self._rest.value,
            "min_snr": self._snr.value,
            "keep_bal": self._bal.value,
            "estimator": self._estimator.value,
            "corrections": [name for name, box in self._corrections.items() if box.value],
        }

    def _start(self) -> None:
        """Measure with the choices that were kept or, if these spectra do not allow them, with the defaults."""
        defaults = {name: control.value for name, control in self._controls.items()}
        self._choices.restore(self._controls)
        try:
            self._measure()
        except LyaError as refusal:
            for name, value in defaults.items():
                self._controls[name].value = value
            self._measure()
            self._problem.show(
                LyaError(f"Your last choices do not suit these spectra, so the defaults stand. {refusal}")
            )

    def _change(self, name: str, change: dict[str, Any]) -> None:
        if not self._is_taking_back:
            self._problem.guard(partial(self._try, name, change["old"]))()

    def _try(self, name: str, former_value: Any) -> None:
        """Measure for a control's new value. If that is refused the control goes back, to match the result."""
        self._problem.say("Measuring…")
        try:
            self._measure()
        except LyaError as refusal:
            self._is_taking_back = True
            self._controls[name].value = former_value
            self._is_taking_back = False
            raise LyaError(f"That choice was taken back. {refusal}") from refusal
        self._problem.value = ""
        # Also what stands in for choices that these spectra refused, or else those would return with a restart.
        kept = {name, *self._choices.recall()} & self._controls.keys()
        self._choices.keep(**{name: self._controls[name].value for name in sorted(kept)})

    def _measure(self) -> None:
        self.result = tau_eff_from(self._transmissions, **self.options)
        low, high = self._rest.value
        self._rest.description = f"Rest {low}–{high} Å"
        self._view.show(*on_screen(self.result.plot(self._mean_flux)))

        try:
            power_law = repr(self.result.fit())
        except LyaError as refusal:
            power_law = str(refusal)
        title, *facts = self.result.summary()
        dropped = [f"dropped {line}" for line in tally(self.result.dropped)]
        self._facts.value = summary_html(map(text, [title, power_law, *facts, *dropped]), self.result)
