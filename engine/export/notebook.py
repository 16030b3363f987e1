"""A report as a notebook shows it."""

import base64
from collections.abc import Sequence
from html import escape

from kattr.engine.analysis.data import Cell, Panel, SideBySide, Table

_ROWS_SHOWN = 10
_PIXELS_PER_COLUMN = 460


def notebook_html(
    headline: str, caption: str, png: bytes | None, columns: int, panels: Sequence[Panel], notes: Sequence[str]
) -> str:
    parts = [f"<p><b>{escape(headline)}</b></p>"] if headline else []
    if png:
        width = _PIXELS_PER_COLUMN * columns
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img src="{source}" alt="{escape(caption)}" style="width: {width}px; max-width: 100%">')
    else:
        parts.append(f"<p>{escape(caption)}</p>")
    for panel in panels:
        parts.append(f"<p><b>{escape(panel.title)}.</b> {escape(panel.reading)}</p>")
        if isinstance(panel, SideBySide | Table):
            parts.append(_table(panel.table()))
    parts += [f"<p><i>{escape(note)}</i></p>" for note in notes]
    # These classes keep MathJax from reading a prompt's $ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(table: Table) -> str:
    rows = [_row("th", list(table.columns))]
    rows += [_row("td", table.row(index)) for index in range(min(len(table), _ROWS_SHOWN))]
    more = f"<p>… and {len(table) - _ROWS_SHOWN:,} more.</p>" if len(table) > _ROWS_SHOWN else ""
    return f"<table>{''.join(rows)}</table>{more}"


def _row(tag: str, cells: Sequence[Cell]) -> str:
    texts = ("" if cell is None else f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"
