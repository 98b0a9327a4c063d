"""The names of the two estimators, as arguments, settings and saved files have them."""

from typing import Any

from lyatoolkit.core import arguments

OPTIMAL = "optimal"
FFT = "FFT"


def estimator_name(value: Any, name: str = "estimator") -> Any:
    """OPTIMAL or FFT, whatever the case of its letters. The optimal estimator also answers to "qmle"."""
    if isinstance(value, str) and value.lower() == "qmle":
        return OPTIMAL
    return arguments.choice(value, name, (OPTIMAL, FFT))
