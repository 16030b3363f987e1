"""One column of a table: how wide it wants to be, and how it writes a value."""

import math
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from kattr.engine.analysis.data import Cell, ColumnFormat
from kattr.prompts.display import around_answer, printable, shortened
from kattr_tui.charts.style import signed_bar
from kattr_tui.text import cell_text, fitted, wrapped

_NARROWEST_TEXT = 20
_NARROWEST = {"prompt": 28, "reply": 16}
_WIDEST_PROMPT = 160  # One with examples may run to pages, and differs from its neighbours only near the answer.
_WIDEST_HEADER = 22  # for a column of numbers
_SHORTEST_BAR = 4
_LONGEST_BAR = 14


class TextColumn:
    def __init__(self, column_format: ColumnFormat, sample: Sequence[Cell]) -> None:
        self._format = column_format
        self._header = printable(column_format.header)
        self.wanted = max(cell_len(text) for text in (self._header, *map(self._text, sample)))
        if column_format.style == "prompt":
            self.wanted = min(self.wanted, _WIDEST_PROMPT)
        self.least = min(self.wanted, _NARROWEST.get(column_format.style, _NARROWEST_TEXT))

    def header(self, width: int) -> Text:
        return fitted(self._header, width)

    def lines(self, cell: Cell, width: int, most: int) -> list[Text]:
        """Returns a cell's text, cut to the width or wrapped over at most `most` lines."""
        text = self._text(cell)
        if most > 1 and cell_len(text) > width:
            return [fitted(line, width) for line in wrapped(self._cut(text, width * most * 4 // 5), width, most)]
        return [fitted(self._cut(text, width), width)]

    def _cut(self, text: str, width: int) -> str:
        return "".join(around_answer(text, width)) if self._format.style == "prompt" else text

    def _text(self, cell: Cell) -> str:
        if isinstance(cell, str):
            cell = self._format.labels.get(cell, cell)
        return cell_text(cell)


class NumberColumn:
    """A column of numbers with their decimal points lined up. A number is never cut."""

    def __init__(self, column_format: ColumnFormat, sample: Sequence[Any], dark: bool) -> None:
        self.style = column_format.style
        self._dark = dark
        self._header = shortened(printable(column_format.header), _WIDEST_HEADER)
        values = [value for value in sample if value is not None]
        self._top = max(map(abs, values), default=0)
        self.full_bar = self._top  # the value whose bar fills the column
        is_whole = all(float(value).is_integer() for value in values)
        self._decimals = 0 if is_whole else max(0, 2 - math.floor(math.log10(self._top)))
        parts = [self._parts(value) for value in sample] or [("", "")]
        self._before = max(len(whole) for whole, _ in parts)
        self._after = max(len(rest) for _, rest in parts)
        self.has_bar = column_format.style in ("bar", "change")
        self.digits = self._before + self._after
        self.bar_cells = 0  # `TableLayout` sets this
        self.least = max(cell_len(self._header), self.digits + (1 + _SHORTEST_BAR if self.has_bar else 0))
        self.wanted = max(self.least, self.digits + 1 + _LONGEST_BAR) if self.has_bar else self.least

    def header(self, width: int) -> Text:
        padding = " " * (width - cell_len(self._header))
        return Text(self._header + padding if self.has_bar else padding + self._header)

    def lines(self, cell: Any, width: int, most: int) -> list[Text]:
        whole, rest = self._parts(cell)
        digits = whole.rjust(self._before) + rest.ljust(self._after)
        if not self.has_bar:
            return [Text(digits.rjust(width))]
        room = max(0, width - len(digits) - 1)
        share = cell / self.full_bar if cell and self.full_bar else 0
        return [Text.assemble(digits, " ", fitted(signed_bar(share, min(room, self.bar_cells), self._dark), room))]

    def _parts(self, value: Any) -> tuple[str, str]:
        """Splits a written number just before its decimal point."""
        whole, point, rest = self._written(value).partition(".")
        return whole, point + rest

    def _written(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return cell_text(value)
        if self.style in ("share", "change"):
            return f"{value:+z.1%}" if self.style == "change" else f"{value:.1%}"
        if value and (self._top < 1e-3 or abs(value) < 10.0**-self._decimals):
            mantissa, exponent = f"{value:.1e}".split("e")
            return f"{mantissa}e{int(exponent)}"
        return "0" if self._top < 1e-3 else f"{value:,.{self._decimals}f}"


def column_for(column_format: ColumnFormat, sample: Sequence[Cell], dark: bool) -> TextColumn | NumberColumn:
    is_text = any(isinstance(cell, str | bool) for cell in sample) or column_format.style in ("text", "reply")
    return TextColumn(column_format, sample) if is_text else NumberColumn(column_format, sample, dark)
