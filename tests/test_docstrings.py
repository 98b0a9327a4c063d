"""Every public name says what it is, what each parameter is and defaults to, and what it returns."""

import doctest
import importlib
import inspect
import pkgutil
import re
from functools import cached_property

import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString

import lyatoolkit as lya
import lyawidgets
from lyatoolkit import earlier

# What users meet beyond `lya.…` and `lyawidgets.…`: the types that calls return, and what the notebooks import.
ALSO_PUBLIC = {
    "archives.transfer": ["Downloads"],
    "ccd.psf": ["Psf"],
    "continuum.predicted": ["PredictedContinuum"],
    "core.sample": ["Sample"],
    "core.spectrum": ["Truth"],
    "fitting.editor": ["FitEditor"],
    "cos.nmf": ["NMF"],
    "cos.selection": ["CosSelection"],
    "earlier": earlier.__all__,
    "lycan.adaptation": ["Adaptation"],
    "measurement.null_result": ["NullTest"],
    "mocks.lognormal": ["LognormalForest"],
    "mocks.survey": ["MockSurvey"],
    "p1d.bootstrap": ["Bootstrap"],
    "p1d.result": ["stack"],
    "plots.ccd": ["plot_biases", "plot_widths"],
    "plots.check": ["plot_checks"],
    "plots.evaluation": ["plot_bias", "plot_dispersion", "plot_predictions"],
    "plots.mocks": ["plot_masking"],
    "plots.optical_depth": ["plot_continuum_bias", "plot_correlations"],
    "plots.power": ["plot_budget", "plot_corrections", "plot_ratios"],
    "plots.validation": ["plot_ks_power"],
    "published": ["table", "beside_turner2024"],
    "tau.power_law": ["PowerLaw"],
    "validation.cases": ["Size"],
    "validation.verdict": ["Verdict"],
}
ENTRY_POINTS = [
    "Spectrum",
    "read_spectrum",
    "read_spectra",
    "mock_survey",
    "auto_continuum",
    "FitQueue",
    "LyCAN",
    "check_continua",
    "measure_tau_eff",
    "Masks",
    "extract_deltas",
    "read_deltas",
    "p1d_fft",
    "p1d_qmle",
    "merge",
    "measure_p1d",
    "null_tests",
]


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith(("lyatoolkit", "lyawidgets"))


def public_things():
    things = [getattr(package, name) for package in (lya, lyawidgets) for name in package.__all__]
    for module, names in ALSO_PUBLIC.items():
        things += [getattr(importlib.import_module(f"lyatoolkit.{module}"), name) for name in names]
    return [thing for thing in things if inspect.isclass(thing) or inspect.isfunction(thing)]


def members(kind):
    """Its public methods and properties that are written here, by name."""
    for owner in filter(is_ours, kind.__mro__):
        for name, member in vars(owner).items():
            is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
            is_public = not name.startswith("_") or name == "__call__"
            if is_public and (is_method or isinstance(member, property | cached_property)):
                yield name, getattr(kind, name)


def faults(thing):
    text = inspect.getdoc(thing)
    if not text or (inspect.isclass(thing) and text.startswith(f"{thing.__name__}(")):
        yield "has no docstring"
        return
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return
    docstring, signature = NumpyDocString(text), inspect.signature(thing)
    described = {name.strip("* "): entry for entry in docstring["Parameters"] for name in entry.name.split(",")}
    parameters = {name: one for name, one in signature.parameters.items() if name != "self" and name[0] != "_"}
    for name in described.keys() - parameters.keys():
        yield f"describes {name}, which it does not take"
    for name, parameter in parameters.items():
        if name not in described or not described[name].type or not described[name].desc:
            yield f"does not describe {name}"
        elif not states_default(described[name].type, parameter.default):
            yield f"does not give the default of {name}, {parameter.default!r}"
    returns_something = not inspect.isclass(thing) and signature.return_annotation not in (None, "None")
    if returns_something and not (docstring["Returns"] or docstring["Yields"]):
        yield "does not say what it returns"


def states_default(type_line, default):
    if default is inspect.Parameter.empty:
        return True
    if isinstance(default, str):
        return f'default "{default}"' in type_line
    if isinstance(default, int | float):
        return re.search(rf"default {re.escape(repr(default))}(?![\d.])", type_line)
    return "optional" in type_line or "default" in type_line


@pytest.mark.parametrize("thing", public_things(), ids=lambda thing: f"{thing.__module__}.{thing.__name__}")
def test_help_is_complete(thing):
    found = [f"{thing.__name__} {fault}" for fault in faults(thing)]
    for name, member in members(thing) if inspect.isclass(thing) else ():
        found += [f"{thing.__name__}.{name} {fault}" for fault in faults(member)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_each_entry_point_has_an_example(name):
    assert ">>> " in getattr(lya, name).__doc__


def modules_with_examples():
    names = [module.name for module in pkgutil.walk_packages(lya.__path__, "lyatoolkit.")]
    return [name for name in names if ">>> " in importlib.util.find_spec(name).loader.get_source(name)]


@pytest.mark.parametrize("name", modules_with_examples())
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(importlib.import_module(name), globs={"lya": lya, "np": np})
    assert outcome.attempted > 0
    assert outcome.failed == 0
