"""Interactive views for lyatoolkit's notebooks. The science stays in lyatoolkit."""

from lyatoolkit.plotting import load_plotting

from .browser import SpectrumBrowser
from .editor.widget import ContinuumEditor
from .selector import CosSelector

__all__ = ["ContinuumEditor", "CosSelector", "SpectrumBrowser", "setup"]


def setup() -> None:
    """Load the plotting code into the page. Call it once, near the top of a notebook."""
    load_plotting()
