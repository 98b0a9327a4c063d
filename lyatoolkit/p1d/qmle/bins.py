"""The optimal estimator's bands in k and nodes in redshift."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from lyatoolkit.core import arguments
from lyatoolkit.core.constants import Array
from lyatoolkit.core.errors import LyaError
from lyatoolkit.p1d.pixels import FINE_K_EDGES

Preset = Literal["paper", "coarse", "fine"]

# Each preset's edges in s/km, and its redshifts. The paper has 60 linear bands and then 25 logarithmic ones.
PAPER_K_EDGES = np.concatenate([5e-4 * np.arange(61), 0.03 * 10 ** (0.01 * np.arange(1, 26))])
COARSE_K_EDGES = 1e-3 * np.array([0, 1, 2, 3.5, 5, 7, 9, *range(11, 42, 3)])
PRESETS = {
    "paper": (PAPER_K_EDGES, np.linspace(2.0, 4.6, 14)),
    "coarse": (COARSE_K_EDGES, np.linspace(2.2, 4.6, 7)),
    "fine": (FINE_K_EDGES, np.linspace(1.8, 5.0, 9)),
}
MAX_PARAMETERS = 4000  # the covariance's cost grows as the cube of this
MAX_K = 1.0  # s/km
MAX_Z = 10
MOST_HIDDEN_BELOW = 8  # bands
LONE_NODE_WIDTH = 0.2  # in redshift


@dataclass(frozen=True, eq=False)
class Bins:
    """The estimator's parameters: one for each node and band, with k running fastest.

    Bands outside `shown` only soak up what would leak into the rest. Pixels outside `z_range` are not used.
    """

    k_edges: Array
    z_nodes: Array
    shown: slice
    z_range: tuple[float, float]

    @classmethod
    def of(cls, preset: Preset, k_edges: ArrayLike | None = None, z_nodes: ArrayLike | None = None) -> Self:
        """The bins of a preset, with the user's `k_edges` or `z_nodes` in place of its own."""
        preset_k, preset_z = PRESETS[arguments.choice(preset, "bins", PRESETS)]
        k = arguments.increasing(preset_k if k_edges is None else k_edges, "k_edges", "s/km")
        z = arguments.increasing(preset_z if z_nodes is None else z_nodes, "z_nodes", fewest=1)
        if k[-1] > MAX_K or z[-1] > MAX_Z:
            raise LyaError(f"k_edges are in s/km and may reach {MAX_K:g}; z_nodes may reach {MAX_Z}.")
        if (len(k) - 1) * len(z) > MAX_PARAMETERS:
            raise LyaError(f"k_edges and z_nodes make more than {MAX_PARAMETERS:,} bins.")

        bands_below = min(math.ceil(k[0] / np.diff(k).max()), MOST_HIDDEN_BELOW)
        edges_below = np.linspace(0, k[0], bands_below + 1)[:-1]
        edge_above = [] if k_edges is None and preset_k is not FINE_K_EDGES else [2 * k[-1] - k[-2]]
        z_steps = np.diff(z) if len(z) > 1 else [LONE_NODE_WIDTH]
        return cls(
            k_edges=np.concatenate([edges_below, k, edge_above]),
            z_nodes=z.round(9),
            shown=slice(bands_below, bands_below + len(k) - 1),
            z_range=(z[0] - z_steps[0] / 2, z[-1] + z_steps[-1] / 2),
        )

    @cached_property
    def widths(self) -> Array:
        """The width of each band, in s/km."""
        return np.diff(self.k_edges)

    @cached_property
    def k(self) -> Array:
        """The centre of each band, in s/km."""
        return (self.k_edges[:-1] + self.k_edges[1:]) / 2

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of nodes and of bands."""
        return len(self.z_nodes), len(self.k_edges) - 1

    @property
    def size(self) -> int:
        """The number of parameters."""
        return math.prod(self.shape)

    def parameters(self) -> tuple[Array, Array]:
        """The k and the z of each parameter."""
        k, z = np.meshgrid(self.k, self.z_nodes)
        return k.ravel(), z.ravel()
