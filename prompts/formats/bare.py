"""Values with no quotation marks that R, pandas or a spreadsheet may have written for something else."""

import re
from collections.abc import Callable, Mapping

from kattr.prompts.errors import KattrError

_BLANKS = ("NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "#N/A")
_FORMULA_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#ERROR!")
_WORDS = frozenset(_BLANKS + _FORMULA_ERRORS)
_POINT_ZERO = re.compile(r"-?\d+\.0")
_LONG_POINT_ZERO = re.compile(r"-?\d{3,}\.0")
_MILLISECONDS = re.compile(r"-?\d{7,}000")
_DECIMAL = re.compile(r"\d\.\d")


class Bare(str):
    """A value that stood in its file with no quotation marks."""


def needs_quotes(text: str) -> bool:
    """Whether this text, when bare, may be read as something else."""
    return text in _WORDS or (text.endswith(".0") and bool(_POINT_ZERO.fullmatch(text)))


def meaning_of(name: str, record: Mapping[str, object], note: Callable[[str], None]) -> str | None:
    """What the bare value of this field stands for. None is a blank."""
    text = str(record[name])
    is_required = name in ("prompt", "target")
    is_min_nan = (name, text) == ("language", "nan")
    if text in _BLANKS and not is_required and not is_min_nan:
        note(f"A bare {text} as the {name} is read as a blank. In quotes, it is text.")
        return None
    if text in _FORMULA_ERRORS:
        raise KattrError(f"the {name} is {text}, a spreadsheet's error; correct it, or put it in quotes if it is meant")
    if name in ("target", "foil") and _MILLISECONDS.fullmatch(text):
        note("An answer is a long number that ends in 000. If pandas wrote it for a date, store the date as text.")
    if not _POINT_ZERO.fullmatch(text):
        return text
    if name == "target" and _LONG_POINT_ZERO.fullmatch(text):
        raise KattrError(
            f"the target is {text}, which may be how pandas wrote {text[:-2]}; "
            "write it without the .0, or in quotes to keep that"
        )
    if name == "target":
        note("A target that ends in .0 is read as it stands. If pandas added that to whole numbers, remove it.")
    elif _is_whole_number(name, text, record):
        note(f"A bare number that ends in .0 as the {name} is read as a whole number. In quotes, it keeps the .0.")
        return text[:-2]
    return text


def _is_whole_number(name: str, text: str, record: Mapping[str, object]) -> bool:
    """pandas writes 1998 as 1998.0 in a column that has a blank. The rest of the row shows whether it did."""
    if name in ("foil", "new_target"):
        return not _DECIMAL.search(str(record.get("target")))
    return name == "subject" and text not in str(record.get("prompt"))
