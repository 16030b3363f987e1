"""Tells series apart by colour, and also by shape for users who cannot see colour."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from kattr.engine.analysis.data import Series
from kattr_tui.text import plain

_ON_DARK = ("#5fafff", "#ffaf5f", "#5fd7af", "#ff87d7", "#d7d75f", "#af87ff")
_ON_LIGHT = ("#005faf", "#af5f00", "#00875f", "#af0087", "#5f5f00", "#5f00d7")
_POINTS = "●■▲◆✚▼"
_FILLS = "█▒▓░▚▞"
_EIGHTHS_ACROSS = " ▏▎▍▌▋▊▉"
QUIET = "#8a8a8a"
MOST_SERIES = len(_POINTS)
SHADES = "░▒▓█"
# A background for each shade, by whether the theme is dark.
RAISING = {
    True: ("on #1c2f45", "on #1f4a75", "white on #2668ab", "black on #5fafff"),
    False: ("on #e1eefb", "on #afd2f5", "black on #6fb0ee", "white on #005faf"),
}
LOWERING = {
    True: ("on #402e1c", "on #6b4518", "white on #a3641c", "black on #ffaf5f"),
    False: ("on #fbeedd", "on #f5d2a5", "black on #eeab5f", "white on #af5f00"),
}


@dataclass(frozen=True)
class SeriesStyle:
    colour: str
    point: str
    fill: str


def series_style(place: int, dark: bool, reference: bool = False) -> SeriesStyle:
    if reference:
        return SeriesStyle(QUIET, "·", "░")
    place %= MOST_SERIES
    return SeriesStyle((_ON_DARK if dark else _ON_LIGHT)[place], _POINTS[place], _FILLS[place])


def signed_colour(value: float, dark: bool) -> str:
    """Returns blue for a value that raises the answer, and orange for one that lowers it."""
    return series_style(0 if value >= 0 else 1, dark).colour


def bar(share: float, cells: int, fill: str = "█") -> str:
    """Returns a horizontal bar for a share from 0 to 1. Any positive share is visible."""
    eighths = max(1, round(min(share, 1) * cells * 8)) if share > 0 and cells > 0 else 0
    if fill != "█":  # there are no shaded parts of a cell
        return fill * round(eighths / 8) or ("▏" if eighths else "")
    return fill * (eighths // 8) + _EIGHTHS_ACROSS[eighths % 8].strip()


def signed_bar(share: float, cells: int, dark: bool) -> Text:
    """Returns a bar coloured by its sign. A negative bar is also shaded, for users who cannot see colour."""
    return Text(bar(abs(share), cells, "█" if share >= 0 else "▒"), signed_colour(share, dark))


def legend(series: Sequence[Series], dark: bool, bars: bool) -> list[Text]:
    entries = []
    for place, each in enumerate(series):
        style = series_style(place, dark, each.reference)
        entries.append(Text.assemble((style.fill if bars else style.point, style.colour), " ", plain(each.shown)))
    return entries


def flowed(entries: Sequence[Text], width: int, most_lines: int, gap: str = "  ") -> list[Text]:
    """Puts entries side by side and wraps between them. The last allowed line takes all that remain."""
    lines: list[Text] = []
    for entry in entries:
        if lines and (lines[-1].cell_len + len(gap) + entry.cell_len <= width or len(lines) == most_lines):
            lines[-1] = Text.assemble(lines[-1], gap, entry)
        else:
            lines.append(entry)
    return lines
