"""Telling from a result's provenance whether it was made from what a notebook now has in hand."""

from collections.abc import Iterable, Mapping
from typing import Any

from lyatoolkit.core import arguments
from lyatoolkit.core.errors import LyaError
from lyatoolkit.core.provenance import MOST_LISTED, provenance_lines
from lyatoolkit.cos.library import ContinuumLibrary
from lyatoolkit.cos.outliers import library_tag
from lyatoolkit.deltas.masks import Masks

SURELY_LISTED = MOST_LISTED // 2  # of a source's inputs, since a long list is cut short


def require_made_from(result: Any, sources: Iterable[Any]) -> None:
    """Refuse a result that is left over from an earlier run of its cell. A source that is None is passed over."""
    for source in sources:
        missing = [] if source is None else missing_traces(getattr(result, "settings", {}), source)
        if missing:
            raise LyaError(f"This result was not made with {missing[0]}: run the cells above it again, in order.")


def missing_traces(settings: Mapping[str, Any], source: Any) -> list[str]:
    """What those settings would say if their result came from the source, and do not."""
    said = "\n".join(provenance_lines(settings))
    return [trace for trace in _traces(source) if trace not in said]


def _traces(source: Any) -> list[str]:
    if isinstance(source, Masks):
        return [name for kind, name in source._sources.items() if kind != "lines"]
    if isinstance(source, ContinuumLibrary):
        return [f"{len(source)} COS continua {library_tag(source)}"]
    if not hasattr(source, "settings"):
        raise arguments.wrong(source, "of", "spectra, masks or a result, or a list of them")
    model = source.settings.get("model")
    return [*source.settings["inputs"][:SURELY_LISTED], *([model] if model else []), *source.settings["masks"]]
