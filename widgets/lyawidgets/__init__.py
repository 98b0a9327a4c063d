"""Interactive views for lyatoolkit's notebooks. The science stays in lyatoolkit."""

import os

from lyatoolkit.launch import REPORTING
from lyatoolkit.plots.style import load_plotting

from .ablation import AblationDashboard
from .browser import SpectrumBrowser
from .covariance import CovarianceViewer
from .dashboard import TrainingDashboard
from .editor.widget import ContinuumEditor
from .inspector import OutlierInspector
from .null_tests import NullTestViewer
from .optical_depth import OpticalDepthExplorer
from .report import show_views_as_html
from .search import SearchDashboard
from .selector import CosSelector
from .validation import ValidationDashboard

__all__ = [
    "AblationDashboard",
    "ContinuumEditor",
    "CosSelector",
    "CovarianceViewer",
    "NullTestViewer",
    "OpticalDepthExplorer",
    "OutlierInspector",
    "SearchDashboard",
    "SpectrumBrowser",
    "TrainingDashboard",
    "ValidationDashboard",
    "setup",
]


def setup() -> None:
    """Load the plotting code into the page, so that plots need no network. Call it once, near a notebook's top."""
    load_plotting()
    if REPORTING in os.environ:
        show_views_as_html()
