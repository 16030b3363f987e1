"""Fits a table's columns to a width. Rows are written one at a time, so a long table costs only what is shown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from rich.text import Text

from kattr.engine.analysis.data import Cell, ColumnFormat, Table
from kattr.engine.records.space import neuron_name
from kattr_tui.tables.columns import NumberColumn, TextColumn, column_for

_SAMPLED_ROWS = 200
_FIRST_ROWS = 60
_GAP = 2


class TableLayout:
    def __init__(self, table: Table, width: int | None = None, dark: bool = True, sampled: int = _SAMPLED_ROWS) -> None:
        self._table = table
        self._names_neurons = {"layer", "index"} <= table.columns.keys() and table.neuron(0) is not None
        self._keys = [key for key in table.columns if not (self._names_neurons and key in ("layer", "index"))]
        self.formats = [table.formats.get(key, ColumnFormat(key)) for key in self._keys]
        if self._names_neurons:
            self.formats.insert(0, ColumnFormat("neuron"))
        places = {*range(min(len(table), _FIRST_ROWS)), *range(0, len(table), len(table) // sampled + 1)}
        sample = [self.cells(place) for place in places]
        self._columns = [column_for(each, [row[at] for row in sample], dark) for at, each in enumerate(self.formats)]
        _share_scales([each for each in self._columns if isinstance(each, NumberColumn)])
        self._widths = [each.wanted for each in self._columns] if width is None else _fitted(self._columns, width)
        shown = zip(self._columns, self._widths, strict=False)
        _share_lengths([(each, room) for each, room in shown if isinstance(each, NumberColumn) and each.has_bar])
        self.hidden = len(self._columns) - len(self._widths)

    @property
    def width(self) -> int:
        return _spanned(self._widths)

    @property
    def cuts_text(self) -> bool:
        shown = zip(self._columns, self._widths, strict=False)
        return any(isinstance(column, TextColumn) and column.wanted > width for column, width in shown)

    @property
    def has_replies(self) -> bool:
        return any(each.style == "reply" for each in self.formats)

    def hidden_part(self) -> Table | None:
        """Returns the columns that do not fit, after the one that names the rows. It is None if that gains nothing."""
        if not self.hidden or len(self._widths) < 2:
            return None
        naming = ["layer", "index"] if self._names_neurons else self._keys[:1]
        kept = [*naming, *self._keys[-self.hidden :]]
        return replace(self._table, columns={key: self._table.columns[key] for key in kept})

    def cells(self, index: int) -> list[Cell]:
        """Returns a row's values, one for each entry of `formats`."""
        by_key = dict(zip(self._table.columns, self._table.row(index), strict=True))
        neuron = self._table.neuron(index) if self._names_neurons else None
        return [*([neuron_name(neuron)] if neuron else []), *(by_key[key] for key in self._keys)]

    def header(self) -> Text:
        line = _joined(column.header(width) for column, width in zip(self._columns, self._widths, strict=False))
        line.stylize("bold")
        return line

    def row(self, index: int) -> Text:
        return self.lines(index, 1)[0]

    def lines(self, index: int, most: int) -> list[Text]:
        """Returns a row as at most `most` lines, with its long texts wrapped."""
        shown = zip(self._columns, self.cells(index), self._widths, strict=False)
        blocks = [column.lines(cell, width, most) for column, cell, width in shown]
        return [
            _joined(
                Text(" " * width) if part is None else part for part, width in zip(parts, self._widths, strict=True)
            )
            for parts in zip_longest(*blocks)
        ]


def _share_scales(columns: Sequence[NumberColumn]) -> None:
    """Gives columns of one style the same scale, since readers compare bars that stand side by side."""
    for column in columns:
        column.full_bar = max(other.full_bar for other in columns if other.style == column.style)


def _share_lengths(columns: Sequence[tuple[NumberColumn, int]]) -> None:
    for column, _ in columns:
        column.bar_cells = max(0, min(width - other.digits - 1 for other, width in columns))


def _fitted(columns: Sequence[TextColumn | NumberColumn], width: int) -> list[int]:
    """Returns the widths of the columns that fit, dropping the last ones. Spare room goes to texts before bars."""
    widths = [each.least for each in columns]
    while len(widths) > 1 and _spanned(widths) > width:
        widths.pop()
    if len(widths) == 1 and isinstance(columns[0], TextColumn):
        widths[0] = max(1, min(widths[0], width))
    for kind in (TextColumn, NumberColumn):
        growing = [place for place in range(len(widths)) if isinstance(columns[place], kind)]
        while _spanned(widths) < width and (growing := [at for at in growing if widths[at] < columns[at].wanted]):
            widths[min(growing, key=widths.__getitem__)] += 1
    return widths


def _spanned(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _joined(parts: Iterable[Text]) -> Text:
    line = Text(" " * _GAP).join(parts)
    line.rstrip()
    return line
