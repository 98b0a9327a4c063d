"""LyCAN: the forest's continuum, predicted from the spectrum redward of Lyman-α (Turner et al. 2024)."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from ..constants import Array, FilePath, Id
from ..errors import Dropped, LyaError, Unusable, nothing_left
from ..published import DATA
from ..sample import Spectra, as_sample, keep_usable
from ..spectrum import Spectrum
from ..storage import Stored
from .continua import Continua, PredictedContinuum
from .network import Architecture
from .restframe import RedSide, bridge_gaps, red_side, red_snr

MIN_RED_COVERAGE = 0.8
OUTPUT_SMOOTHING = 3.0  # pixels
CALL_SIZE = 64  # one shape for every call, so that Keras compiles once and batches do not matter


@dataclass(frozen=True, eq=False, repr=False)
class LyCAN:
    """A trained network. `scatter` is its rms fractional error on validation spectra at each of `snr`."""

    architecture: Architecture
    network: Any
    snr: Array
    scatter: Array
    card: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def pretrained(cls) -> Self:
        """The model that ships in the package; `lyatoolkit train` reproduces it."""
        return cls.load(DATA / "lycan.fits")

    def predict(self, spectra: Spectra) -> Continua:
        """Continua over rest 1040–1600 Å, in each spectrum's own flux units, dust included."""
        sample = as_sample(spectra)
        members: dict[Id, PredictedContinuum] = {}
        dropped: list[Dropped] = []
        for batch in sample.batches("Predicting continua"):
            if not (sides := dict(keep_usable(_covered_red_side, batch, dropped))):
                continue
            flux, ivar = np.array([(side.flux, side.ivar) for side in sides.values()]).swapaxes(0, 1)
            for (id, side), relative, error in zip(sides.items(), *self.predict_rest(flux, ivar), strict=True):
                units = side.units()
                members[id] = PredictedContinuum(side.z, np.float32(units) * relative, np.float32(units) * error)
        if not members:
            raise nothing_left("spectrum suits LyCAN", dropped)
        return Continua(members, {"model": "LyCAN", "simulated": sample.simulated}, dropped)

    def predict_rest(self, flux: Array, ivar: Array) -> tuple[Array, Array]:
        """Relative continua and their errors, for rows of normalised red sides."""
        continua = run_network(self.network, flux, ivar)
        nearest = np.abs(np.log(red_snr(ivar)[:, None] / self.snr)).argmin(axis=1)
        return continua, np.abs(continua) * self.scatter[nearest]

    def save(self, path: FilePath) -> None:
        weights = {f"weights_{layer:02}": array for layer, array in enumerate(self.network.get_weights())}
        settings = {"architecture": asdict(self.architecture), "card": self.card}
        Stored("LyCAN", {**weights, "snr": self.snr, "scatter": self.scatter}, settings).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Model files hold only numbers, so loading one runs no code from it."""
        stored = Stored.read(path, "LyCAN")
        shape = stored.settings["architecture"]
        architecture = Architecture(tuple(shape["filters"]), shape["kernel"], tuple(shape["nodes"]))
        network = architecture.build()
        try:
            network.set_weights([array for name, array in stored.parts.items() if name.startswith("weights")])
        except ValueError as error:
            raise LyaError(f"{path}: the weights do not fit the architecture") from error
        return cls(architecture, network, stored.parts["snr"], stored.parts["scatter"], stored.settings["card"])

    def __repr__(self) -> str:
        return f"LyCAN({self.network.count_params():,} parameters, {self.card})"


def network_input(flux: Array, ivar: Array) -> Array:
    return bridge_gaps(flux, ivar).astype(np.float32)[..., None]


def run_network(network: Any, flux: Array, ivar: Array) -> Array:
    from scipy.ndimage import gaussian_filter1d

    padded = np.pad(network_input(flux, ivar), ((0, -len(flux) % CALL_SIZE), (0, 0), (0, 0)))
    outputs = [network.predict_on_batch(call) for call in np.split(padded, len(padded) // CALL_SIZE)]
    return gaussian_filter1d(np.concatenate(outputs)[: len(flux)], OUTPUT_SMOOTHING, mode="nearest")


def _covered_red_side(spectrum: Spectrum) -> tuple[Id, RedSide]:
    side = red_side(spectrum)
    if np.mean(side.ivar > 0) < MIN_RED_COVERAGE:
        raise Unusable(f"under {MIN_RED_COVERAGE:.0%} of rest 1216–1600 Å is measured")
    return spectrum.id, side
