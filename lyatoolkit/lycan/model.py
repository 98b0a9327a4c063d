"""LyCAN: the forest's continuum, predicted from the spectrum redward of Lyman-α (Turner et al. 2024)."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from lyatoolkit.continuum.continua import Continua
from lyatoolkit.continuum.predicted import Columns, ContinuumStore
from lyatoolkit.continuum.restframe import FOREST, red_snr
from lyatoolkit.core import arguments
from lyatoolkit.core.constants import ONE_SIGMA, Array, FilePath, Id, Settings
from lyatoolkit.core.errors import Dropped, LyaError, nothing_left
from lyatoolkit.core.file_access import blaming
from lyatoolkit.core.parallel import Client
from lyatoolkit.core.provenance import provenance, provenance_lines, tag
from lyatoolkit.core.sample import Sample, Spectra, as_sample, sort_out
from lyatoolkit.core.spectrum import Spectrum
from lyatoolkit.core.storage import Stored
from lyatoolkit.deltas.masks import Masks, as_masks
from lyatoolkit.published import DATA

from .adaptation import Adaptation, corrected, from_stored, learn, notes_on_use, stored_parts
from .backend import numbered, run_network, unnumbered
from .calibration import Calibration
from .checks import as_far, as_red_sides
from .error_factors import factors_at, populations
from .lessons import fold_of, gather_lessons
from .network import ARCHITECTURES, Architecture
from .prediction import Batch, Prediction, Seen, see
from .training_set import TrainingSet, as_training_set

SHIPPED = {"best": "lycan.fits", "paper": "lycan_paper.fits"}


@dataclass(frozen=True, eq=False, repr=False)
class LyCAN:
    """A trained network that predicts a quasar's continuum in the forest from its spectrum redward of Lyα.

    Get one from `LyCAN.pretrained`, `LyCAN.load` or `TrainingRun.train`.

    Parameters
    ----------
    architecture : LongRangeNetwork, NoiseAwareNetwork or PaperNetwork
        The shape of the network.
    network : keras.Model
        The network, with its trained weights.
    calibration : Calibration
        What the validation set showed of its errors.
    card : dict, optional
        How it was made: its training set's `inputs` and `ancestors`, the code's `version`, and the `error_factors` and
        `tau_bias` that were measured later.
    source : str, optional
        The shipped model or the file that it came from.
    adaptation : Adaptation, optional
        What `adapted` learnt from a survey.

    Examples
    --------
    >>> spectra = lya.mock_survey(3, r_magnitude=20)
    >>> continua = lya.LyCAN.pretrained().predict(spectra)
    >>> quasar = spectra[0]
    >>> wave = np.array([1100, 1150]) * (1 + quasar.z)
    >>> np.allclose(continua[quasar.id](wave), quasar.truth.model(wave), rtol=0.1)
    True
    """

    architecture: Architecture
    network: Any
    calibration: Calibration
    card: Settings = field(default_factory=dict)
    source: str | None = None
    adaptation: Adaptation | None = None

    @classmethod
    def pretrained(cls, name: Literal["best", "paper"] = "best") -> Self:
        """Open a model that ships in the package. The command `lyatoolkit train` makes both.

        Parameters
        ----------
        name : {"best", "paper"}, default "best"
            The long-range network, or the paper's.

        Returns
        -------
        LyCAN
            That model.
        """
        name = arguments.choice(name, "name", SHIPPED)
        return replace(cls.load(DATA / SHIPPED[name]), source=f'the shipped "{name}"')

    @property
    def ancestors(self) -> tuple[Id, ...]:
        """The ids of the COS quasars that its training spectra descend from."""
        return tuple(self.card.get("ancestors", ()))

    @property
    def description(self) -> str:
        """What results record of it: the network, its source, and a tag of all the numbers that decide its output."""
        # Every prediction asks for this, and a CRC is several times quicker than a fingerprint.
        weights = [zlib.crc32(array.tobytes()) for array in self.network.get_weights()]
        measured = [self.card.get(name) for name in ("error_scale", "error_factors", "tau_bias")]
        origin = f", from {self.source}" if self.source else ""
        if self.adaptation is not None:
            measured += [self.adaptation.weights, self.adaptation.settings["error_factors"]]
            origin += f"; {self.adaptation.summary()[0].lower()}"
        return f"LyCAN ({self.architecture}{origin}) {tag(self.architecture, weights, self.calibration, measured)}"

    def predict(self, spectra: Spectra, client: Client = None) -> Continua:
        """Predict each spectrum's continuum over rest 1040–1600 Å.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            Quasars with redshifts. No pixel blueward of rest 1216 Å is used.
        client : distributed.Client, optional
            A dask client, whose workers read and resample the spectra. By default the local cores do. The network
            always runs in this process.

        Returns
        -------
        Continua
            By id, in each spectrum's own flux units and with its dust. The spectra that do not suit the network are
            in `dropped`.
        """
        sample = as_sample(spectra)
        batches = sample._resolved_up_to(0).map(self._seer, "Predicting continua", client)
        return self._gathered(((self._continua_of(seen), dropped) for seen, dropped in batches), sample)

    @property
    def _seer(self) -> Callable[[Sequence[Spectrum]], tuple[list[Seen], list[Dropped]]]:
        """What takes the red sides from a batch of spectra. A worker can do that without the network."""
        return partial(sort_out, partial(see, reach=self.architecture.shortest_red_side))

    def _gathered(self, batches: Iterable[tuple[Columns | None, list[Dropped]]], sample: Sample[Spectrum]) -> Continua:
        members = ContinuumStore(self.calibration.modes)
        dropped: list[Dropped] = []
        redshifts = []
        for predicted, left_out in batches:
            dropped += left_out
            if predicted:
                members.add(predicted)
                redshifts += predicted.z
        if not members:
            raise nothing_left("spectrum suits LyCAN", dropped)
        settings = provenance(sample.settings, model=self.description) | {"tau_bias": self.card.get("tau_bias")}
        if self.adaptation is not None:
            settings["notes"] = notes_on_use(self.adaptation, np.array(redshifts), sample.simulated)
        return Continua(members, settings, dropped)

    def adapted(self, spectra: Spectra, masks: Masks | str | None = None, client: Client = None) -> Self:
        """Learn from a survey's own forests how their continua follow the red side.

        Each forest is its continuum, times a mean transmission that depends on redshift alone, times noise. So many
        forests teach all but one overall factor, which stays this model's. It changes only as far as the forests
        clearly ask.
        No quasar's own forest enters its continuum, as long as it keeps its id.

        Parameters
        ----------
        spectra : Sample or list of Spectrum
            Quasars with redshifts; a few hundred begin to help. Those that are flagged or unusual teach nothing.
        masks : Masks, "DESI" or "SDSS", optional
            What to leave out. By default, the sky and Galactic lines of each spectrum's instrument. Damped absorbers
            need no catalogue.
        client : distributed.Client, optional
            A dask client, whose workers read the spectra. By default the local cores do.

        Returns
        -------
        LyCAN
            The same network with a correction and rescaled errors, in place of any earlier ones. Its `adaptation`
            shows them, and has the survey's relative τ_eff as its `table`.
        """
        sample, masks = as_sample(spectra), as_masks(masks)
        base = replace(self, adaptation=None)
        lessons, dropped, used = gather_lessons(
            sample, base._predict, self.architecture.shortest_red_side, masks, client
        )
        settings = provenance(sample.settings, masks=masks.report(used))
        return replace(self, adaptation=learn(lessons, self.calibration.modes, settings, dropped))

    def predict_rest(self, flux: Array, ivar: Array, z: Array, far: Array | None = None) -> tuple[Array, Array]:
        """Predict continua for red sides that are on the network's grid already, as in a `TrainingSet` or `RedSides`.

        Parameters
        ----------
        flux : array_like
            A row of 480 pixels over rest 1216–1600 Å for each spectrum, relative to its level at 1280 Å.
        ivar : array_like
            The inverse variance of `flux`, with 0 where it is masked.
        z : array_like
            The redshift of each quasar.
        far : array_like, optional
            For each spectrum two rows, its flux and their inverse variance, in 100 bins over rest 1600–2000 Å.

        Returns
        -------
        continua : ndarray
            A row of 699 values over rest 1040–1600 Å for each spectrum, relative to the same level.
        errors : ndarray
            Their fractional 68% errors, as for real quasars.
        """
        flux, ivar, z = as_red_sides(flux, ivar, z)
        if not len(flux):
            raise LyaError("flux must have at least one row.")
        continua, errors, _ = self._predict(Batch(flux, ivar, z, as_far(far, len(z)), mock=np.zeros(len(z), bool)))
        return continua, errors

    def with_errors_scaled_to(self, data: TrainingSet) -> Self:
        """Find the one factor on the error bars that makes them cover 68% of the forest.

        Parameters
        ----------
        data : TrainingSet
            Spectra that took no part in training. Pixels whose true continuum is unknown do not count.

        Returns
        -------
        LyCAN
            The same network, with that factor as the `error_scale` on its card.
        """
        data = as_training_set(data, "data")
        continua, errors, _ = self._predict(Batch.of_set(data))
        pulls = np.abs((1 - data.continuum / continua) / errors)[:, FOREST]
        scale = self._error_scale * float(np.quantile(pulls[~np.isnan(pulls)], ONE_SIGMA))
        return replace(self, card=self.card | {"error_scale": scale})

    def save(self, path: FilePath) -> None:
        """Write one FITS file, with the weights, the calibration, the card and any adaptation.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        settings = {"kind": type(self.architecture).__name__, "shape": asdict(self.architecture), "card": self.card}
        parts = numbered("weights", self.network.get_weights()) | self.calibration.parts()
        if self.adaptation is None:
            Stored("LyCAN", parts, settings).write(path)
        else:
            settings |= {"adaptation": self.adaptation.settings}
            Stored("LyCAN", parts | stored_parts(self.adaptation), settings, self.adaptation.dropped).write(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `save` wrote. A model's file holds only numbers, so no code is run from it.

        Parameters
        ----------
        path : str or Path
            The file.

        Returns
        -------
        LyCAN
            The model as it was saved.
        """
        path = arguments.path(path)
        stored = Stored.read(path, "LyCAN")
        with blaming(path):
            architecture = ARCHITECTURES[stored.settings["kind"]](**stored.settings["shape"])
            network = architecture.build()
            network.set_weights(unnumbered("weights", stored.parts))
            calibration = Calibration.from_parts(dict(stored.parts))
            adaptation = from_stored(stored)
            card = {"version": stored.settings["version"]} | stored.settings["card"]
        return cls(architecture, network, calibration, card, source=path.name, adaptation=adaptation)

    def __repr__(self) -> str:
        title = f"{self.description}, {self.network.count_params():,} parameters"
        return "\n  ".join([title, *provenance_lines(self.card)])

    @property
    def _error_scale(self) -> float:
        return self.card.get("error_scale", 1)

    def _predict(self, batch: Batch, folds: Array | None = None) -> Prediction:
        """The network's continua, with every calibration that the model has."""
        outputs = run_network(self.network, self.architecture._encode(batch.flux, batch.ivar, batch.z, batch.far))
        continua, errors = self.architecture._decode(outputs)
        if errors is None:
            errors = self.calibration.usual_errors(batch.ivar)
        predicted = Prediction(*self.calibration.reviewed(batch.flux, batch.ivar, continua, self._error_scale * errors))

        population, snr = populations(batch.z, batch.mock), red_snr(batch.ivar)
        for name, factors in self.card.get("error_factors", {}).items():
            predicted.errors[population == name] *= factors_at(factors, snr[population == name])
        if self.adaptation is None:
            return predicted
        return corrected(self.adaptation, batch, predicted, np.full(len(snr), -1) if folds is None else folds)

    def _continua_of(self, quasars: Sequence[Seen]) -> Columns | None:
        if not quasars:
            return None
        folds = np.array([fold_of(quasar.id) for quasar in quasars])
        continua, errors, unusual = self._predict(Batch.of(quasars), folds)
        ids, sides, _ = zip(*quasars, strict=True)
        values = (continua * [side.units() for side in sides]).astype(np.float32)
        return Columns(list(ids), [side.z for side in sides], values, errors.astype(np.float32), unusual.tolist())
