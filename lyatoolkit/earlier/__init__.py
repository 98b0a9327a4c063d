"""The notebooks' folder of results as one analysis: what each notebook saves, and what it takes from earlier ones."""

from .analysis import Analysis
from .libraries import cos_examples, cos_library, outlier_reference, without_outliers
from .names import result_path, saved
from .taking import deltas, model, reviewed_dlas, training_library, training_set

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
