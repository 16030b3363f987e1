"""Users' text made safe for terminals and spreadsheets."""

import re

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
