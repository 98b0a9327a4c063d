"""The notebooks' folder of results as one analysis: what each notebook saves, and what it takes from earlier ones."""

from .analysis import Analysis
from .names import result_path, saved
from .taking import (
    cos_examples,
    cos_library,
    deltas,
    model,
    outlier_reference,
    reviewed_dlas,
    training_library,
    training_set,
    without_outliers,
)

__all__ = [
    "Analysis",
    "cos_examples",
    "cos_library",
    "deltas",
    "model",
    "outlier_reference",
    "result_path",
    "reviewed_dlas",
    "saved",
    "training_library",
    "training_set",
    "without_outliers",
]
