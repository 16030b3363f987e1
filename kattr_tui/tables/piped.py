"""Writes a table for a pipe, with the columns' own names and no bars or styles."""

from collections.abc import Iterator

from rich.cells import cell_len

from kattr.engine.analysis.data import Table
from kattr_tui.text import cell_text


def piped_lines(table: Table) -> Iterator[str]:
    rows = [table.row(index) for index in range(len(table))]
    is_text = [any(isinstance(row[place], str) for row in rows) for place in range(len(table.columns))]
    lines = [[*map(cell_text, table.columns)], *([*map(cell_text, row)] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        paddings = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
        cells = (text + pad if left else pad + text for text, pad, left in zip(line, paddings, is_text, strict=True))
        yield "  ".join(cells).rstrip()
