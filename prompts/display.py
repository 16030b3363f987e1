"""Users' text made safe for terminals and spreadsheets."""

import re

from rich.cells import cell_len

# Controls, line separators and direction overrides, any of which can rewrite a terminal's screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def printable(text: str) -> str:
    """One line in which control characters appear as their escapes."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def unescaped(edited: str, original: str) -> str:
    """Puts the control characters of `original` back into its printable form, after someone has edited that."""
    if edited == printable(original):
        return original
    for character in set(_UNPRINTABLE.findall(original)):
        escape = printable(character)
        if escape not in original:  # or nobody could say which of the two was meant
            edited = edited.replace(escape, character)
    return edited


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_text(size: float) -> str:
    unit, name = next((pair for pair in ((1e9, "GB"), (1e6, "MB")) if size >= pair[0]), (1e3, "kB"))
    return f"{size / unit:,.{1 if size < 10 * unit else 0}f} {name}"


def to_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undoes `to_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def shortened(name: str, width: int) -> str:
    """At most `width` cells. It keeps both ends, since names of one family often differ only in their last word."""
    if cell_len(name) <= width:
        return name
    ending = _start_of(name[::-1], (width - 1) // 2)[::-1]
    return f"{_start_of(name, width - 1 - cell_len(ending))}…{ending}"


def around_answer(prompt: str, width: int) -> tuple[str, str, str]:
    """The text before the bracketed answer, the answer and the text after it, cut to `width` cells in all."""
    found = re.search(r"\[MASK\]", prompt) or _last_brackets(prompt)
    if not found:
        return shortened(prompt, width), "", ""
    return cut_around(prompt[: found.start()], found[0], prompt[found.end() :], width)


def cut_around(before: str, answer: str, after: str, width: int) -> tuple[str, str, str]:
    """What leads up to the answer gets most of the room."""
    room = width - cell_len(answer)
    if room < 0:
        return "", shortened(answer, max(1, width)), ""
    room_after = min(cell_len(after), max(room // 3, room - cell_len(before)))
    room_before = room - room_after
    if cell_len(before) > room_before:
        before = "…" + _start_of(before[::-1], room_before - 1)[::-1] if room_before else ""
    if cell_len(after) > room_after:
        after = _start_of(after, room_after - 1) + "…" if room_after else ""
    return before, answer, after


def _last_brackets(text: str) -> re.Match[str] | None:
    found = list(re.finditer(r"\[[^\[\]]*\]", text))
    return found[-1] if found else None


def _start_of(text: str, width: int) -> str:
    text = text[: 4 * max(0, width)]
    while cell_len(text) > max(0, width):
        text = text[:-1]
    return text
