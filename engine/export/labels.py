"""Text that fits its place in a figure."""

import textwrap

from rich.cells import cell_len

from kattr.prompts.display import around_answer, printable, shortened

_POINTS_PER_INCH = 72
_CHARACTER_WIDTH = 0.58  # of the font's size, on average


def characters_in(inches: float, font_size: float) -> int:
    return max(4, int(inches * _POINTS_PER_INCH / (font_size * _CHARACTER_WIDTH)))


def wrapped(text: str, inches: float, font_size: float) -> str:
    text = printable(text)
    narrowing = len(text) / cell_len(text) if cell_len(text) > len(text) else 1  # for wide scripts
    return textwrap.fill(text, max(4, int(characters_in(inches, font_size) * narrowing)), break_on_hyphens=False)


def fitted(name: str, inches: float, font_size: float, lines: int = 1) -> str:
    """Wraps a name on at most so many lines. One that is still too long loses its middle, and a prompt its ends."""
    room = characters_in(inches, font_size)
    if "[" in name:
        return "".join(around_answer(printable(name), room))
    if lines == 1:
        return shortened(printable(name), room)
    return wrapped(shortened(printable(name), room * lines - 4), inches, font_size)
