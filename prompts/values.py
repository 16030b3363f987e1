"""The names and values in a row, as files and data frames hold them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from kattr.prompts.errors import KattrError

_MOST_DIGITS = 12  # More than this after a calculation, or from float32, are rounding error.


@dataclass(frozen=True)
class Repeated:
    """Stands for a field that a row gives twice, with two values. It is an error only if the field is used."""

    first_name: str
    second_name: str

    def __str__(self) -> str:
        return f"is given twice, as '{self.first_name}' and as '{self.second_name}'; remove or rename one"


def column_name(cell: str) -> str:
    """`Clean Answer` is `clean_answer`."""
    return "_".join(cell.lower().split())


def by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A row's values by `column_name`. Where two names are alike, a null gives way to a value."""
    row: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for spelling, value in pairs:
        name = column_name(str(spelling))
        if row.get(name) is None:
            row[name] = value
            spellings[name] = spelling
        elif value is not None and value != row[name]:
            row[name] = Repeated(spellings[name], spelling)
    return row


def none_if_nan(value: object) -> object:
    """pandas holds a blank as NaN."""
    return None if isinstance(value, Real) and math.isnan(value) else value


def spelled(name: str, value: object) -> str:
    """A field's value as text. A number, a boolean or a date is spelled as pandas would write it in a CSV."""
    if isinstance(value, str | Integral | Decimal):
        return str(value)
    if isinstance(value, Real):
        return _spelled_float(name, value)
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, date | time):
        return str(value)
    if isinstance(value, Repeated):
        raise KattrError(f"the {name} {value}")
    if isinstance(value, list | tuple):
        raise KattrError(f"the {name} must be text, and this is a list; keep one value")
    raise KattrError(f"the {name} must be text, and this is of type {type(value).__name__}")


def _spelled_float(name: str, number: Real) -> str:
    # pandas holds whole numbers as floats in a column that has a blank.
    if float(number).is_integer():
        return str(math.trunc(number))
    text = str(number)
    if not math.isfinite(number) or sum(map(str.isdigit, text)) > _MOST_DIGITS:
        raise KattrError(f"the {name} is the number {text}; store it as text, spelled as the model should write it")
    return text
