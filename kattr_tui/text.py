"""Formats text for the terminal. Users' strings go through `plain`, which disables markup and escape codes."""

import io

from rich.console import Console
from rich.style import Style
from rich.text import Text

from kattr.engine.analysis.data import Cell
from kattr.engine.records.models import AvailableModel
from kattr.prompts.display import printable

_MEASURING = Console(file=io.StringIO())


def plain(text: str, style: str | Style = "") -> Text:
    return Text(printable(text), style)


def fitted(text: str | Text, width: int, style: str | Style = "") -> Text:
    """Returns the text in exactly `width` cells, cut with an ellipsis or padded."""
    line = plain(text, style) if isinstance(text, str) else text.copy()
    if width <= 0:
        return Text()
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def wrapped(text: str, width: int, most_lines: int, style: str = "") -> list[Text]:
    lines = list(plain(text, style).wrap(_MEASURING, max(1, width)))
    if len(lines) > most_lines > 0:
        lines[most_lines - 1 :] = [fitted(Text("").join(lines[most_lines - 1 :]), width)]
    return lines


def key_hint(key: str, label: str) -> Text:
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


def memory_fit_text(model: AvailableModel) -> str:
    if model.size is None:
        return "not downloaded"
    if model.gpus > 1:
        return f"fits on {model.gpus} GPUs"
    return {True: "fits", False: "too large", None: "unknown"}[model.fits]
