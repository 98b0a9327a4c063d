"""A FITS header whose cards are parsed only when they are asked for.

A survey has millions of headers, and astropy takes longer over each than we take over its spectrum.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from astropy.io import fits

CARD = 80  # bytes in a line of a header
KEYWORD = 8  # of which the first so many name it
_PLAIN_VALUE = re.compile(
    rb"""= \ *
    (?: '(?P<text>[^'&]*)' | (?P<flag>[TF]) | (?P<whole>[-+]?\d+) | (?P<real>[-+]?\d+\.\d*(?:E[-+]?\d+)?) )
    \ * (?:/|$)""",
    re.VERBOSE,
)


class Header(Mapping[str, Any]):
    """The values in a header's `text`, by upper-case keyword. astropy reads any card that is not plain."""

    def __init__(self, text: bytes) -> None:
        self.text = text

    def __getitem__(self, keyword: str) -> Any:
        plain = self._plain_value(keyword)
        if plain is None:
            if keyword.encode() not in self._in_capitals:
                raise KeyError(keyword)
            return self._by_astropy[keyword]
        if plain["text"] is not None:
            return plain["text"].decode("ascii", "replace").rstrip()
        if plain["flag"]:
            return plain["flag"] == b"T"
        return int(plain["whole"]) if plain["whole"] else float(plain["real"])

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_astropy)

    def __len__(self) -> int:
        return len(self._by_astropy)

    def _plain_value(self, keyword: str) -> re.Match[bytes] | None:
        opening = keyword.encode().ljust(KEYWORD) + b"="
        start = self.text.find(opening)
        while start > 0 and start % CARD:  # within another card
            start = self.text.find(opening, start + 1)
        return None if start < 0 else _PLAIN_VALUE.match(self.text, start + KEYWORD, start + CARD)

    @cached_property
    def _in_capitals(self) -> bytes:
        return self.text.upper()

    @cached_property
    def _by_astropy(self) -> fits.Header:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it remarks on every card that is not standard
            return fits.Header.fromstring(self.text)
