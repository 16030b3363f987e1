"""The size and the title that a user asks of a figure."""

import re
from dataclasses import dataclass

from kattr.prompts.errors import KattrError

_NAMED_INCHES = {"column": 3.3, "page": 7.0}
_INCHES = {"": 1, "in": 1, "inch": 1, "inches": 1, '"': 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_NARROWEST = 2.5
_WIDEST = 30


@dataclass(frozen=True)
class Layout:
    inches: float | None = None  # None is a column for one chart, and a page for more
    title: str = ""

    @classmethod
    def of(cls, width: float | str | None, title: str | None) -> "Layout":
        """A bare number is in inches."""
        text = "" if width is None else str(width).strip().lower()
        return cls(_inches(text) if text else None, (title or "").strip())

    def width_for(self, charts: int) -> float:
        return self.inches or _NAMED_INCHES["column" if charts == 1 else "page"]


def _inches(text: str) -> float:
    if text in _NAMED_INCHES:
        return _NAMED_INCHES[text]
    found = re.fullmatch(r"(\d{1,5}(?:[.,]\d+)?)\s*(\S*)", text)
    if not found or found[2] not in _INCHES:
        raise KattrError(f"Cannot read '{text[:40]}' as a width. Write column, page, or a length such as 5in or 12cm.")
    inches = float(found[1].replace(",", ".")) * _INCHES[found[2]]
    if not _NARROWEST <= inches <= _WIDEST:
        raise KattrError(f"The width is {inches:.3g} inches; it must be from {_NARROWEST} to {_WIDEST}.")
    return inches
