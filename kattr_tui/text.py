"""Text for the terminal. Users' strings pass through `plain`, which markup and escapes cannot get past."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from kattr.engine.analysis.data import Cell, Table
from kattr.prompts.display import printable

_SAMPLED_ROWS = 200
_NARROWEST_COLUMN = 10


def plain(text: str, style: str | Style = "") -> Text:
    return Text(printable(text), style)


def fitted(text: str | Text, width: int, style: str | Style = "") -> Text:
    """Exactly `width` cells, cut with an ellipsis or padded."""
    line = plain(text, style) if isinstance(text, str) else text.copy()
    if width <= 0:
        return Text()
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def key_hint(hint: str) -> Text:
    """A key and, after the first space, what it does."""
    key, _, label = hint.partition(" ")
    return Text.assemble((key, "bold"), (f" {label}", "dim"))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:.1f} days"


def probability(value: float) -> str:
    return f"{value:.2f}" if value >= 0.005 else f"{value:.0e}".replace("e-0", "e-")


def cell_text(value: Cell) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return printable(str(value))


class TableLayout:
    """Aligns a table's rows one at a time, so that a long one costs only what is shown."""

    def __init__(self, table: Table, width: int | None = None, sampled: int = _SAMPLED_ROWS) -> None:
        """Given a `width`, names and text are cut to fit it. Numbers never are."""
        self._table = table
        self._cut = width is not None
        sample = [table.row(index) for index in range(0, len(table), len(table) // sampled + 1)]
        self._widths = []
        self._left = []
        narrowest = []
        for place, name in enumerate(table.columns):
            cells = [row[place] for row in sample]
            widest = max((cell_len(cell_text(cell)) for cell in cells), default=0)
            self._left.append(any(isinstance(cell, str) for cell in cells))
            self._widths.append(max(widest, cell_len(cell_text(name))))
            narrowest.append(max(_NARROWEST_COLUMN, 0 if self._left[-1] else widest))
        # Whole columns go before any is squeezed to nothing, since half a number would mislead.
        while width is not None and len(narrowest) > 1 and _spanned(map(min, narrowest, self._widths)) > width:
            del narrowest[-1], self._widths[-1]
        while width is not None and _spanned(self._widths) > width:
            slack, place = max((w - n, place) for place, (w, n) in enumerate(zip(self._widths, narrowest, strict=True)))
            if slack <= 0:
                break
            self._widths[place] -= 1
        self.hidden = len(table.columns) - len(self._widths)

    def header(self) -> Text:
        return self._line(list(self._table.columns), "bold")

    def row(self, index: int) -> Text:
        return self._line(self._table.row(index))

    def _line(self, cells: Sequence[Cell], style: str = "") -> Text:
        parts = []
        for cell, width, left in zip(cells, self._widths, self._left, strict=False):
            text = cell_text(cell)
            if self._cut and isinstance(cell, str) and cell_len(text) > width:
                text = fitted(Text(text), width).plain
            padding = " " * (width - cell_len(text))
            parts.append(text + padding if left else padding + text)
        return Text("  ".join(parts).rstrip(), style)


def _spanned(widths: Iterable[int]) -> int:
    return sum(width + 2 for width in widths) - 2
