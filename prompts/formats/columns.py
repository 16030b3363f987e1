"""Which of a file's columns holds which field, where the user has said so."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from kattr.prompts.errors import KattrError
from kattr.prompts.forms import unpacked
from kattr.prompts.items import ITEM_FIELDS
from kattr.prompts.values import by_name, column_name

SET_FIELDS = ("set", "kind", "description", "tags")
FIELDS = ITEM_FIELDS + SET_FIELDS
CHOICES = "choices"  # of a question, which give its target and its foils
_LISTED = 12
_BEFORE_NEXT_FIELD = re.compile(r",(?=\s*(?:\w+\s*=|$))")


@dataclass(frozen=True)
class Columns:
    by_field: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Columns":
        by_field: dict[str, str] = {}
        for name, column in ((column_name(name), column_name(column)) for name, column in pairs):
            if name not in (*FIELDS, CHOICES):
                raise KattrError(
                    f"'{name}' is not a field. The field comes first, and is one of {', '.join(FIELDS)}, {CHOICES}."
                )
            if not column:
                raise KattrError(f"Name the column that holds the {name}, as in {name}=COLUMN.")
            if by_field.setdefault(name, column) != column:
                raise KattrError(f"Both '{by_field[name]}' and '{column}' are given as the {name}.")
        return cls(by_field)

    @classmethod
    def typed(cls, texts: Iterable[str]) -> "Columns":
        """Each text is like `prompt=sentence`, or has several such pairs with commas between."""
        pairs = (pair for text in texts for pair in _BEFORE_NEXT_FIELD.split(text))
        return cls.of(pair.partition("=")[::2] for pair in pairs if pair.strip())

    def source(self, name: str) -> str:
        return self.by_field.get(name, name)

    def among(self, names: Collection[str]) -> "Columns":
        """The app calls a target the answer, so a file may too."""
        is_answer = "answer" in names and "target" not in {*names, *self.by_field}
        is_free = "answer" not in self.by_field.values()
        return Columns({**self.by_field, "target": "answer"}) if is_answer and is_free else self

    def with_usual(self, names: Collection[str], usual: Mapping[str, Sequence[str]]) -> "Columns":
        """Adds, for each field that the user has not named, the column that has one of its usual names."""
        by_field = dict(self.by_field)
        for name, spellings in usual.items():
            present = [each for each in spellings if each in names and each not in self.by_field.values()]
            if name in by_field or not present:
                continue
            if len(present) > 1:
                problem = f"both '{present[0]}' and '{present[1]}' could be the {name}"
                raise KattrError(f"{problem}. {mapping_advice(names, name)}")
            by_field[name] = present[0]
        return Columns(by_field)

    def nested_in(self, record: Mapping[str, object]) -> list[str]:
        """Returns the named columns, such as answer.value, that lie inside the row's own."""
        return [column for column in self.by_field.values() if column not in record and _found_at(record, column)]

    def applied(self, record: Mapping[str, object]) -> dict[str, object]:
        """A column that has a field's name, but has been passed over for another, gets a name that no field has."""
        mapped = {name: value for name, column in self.by_field.items() for value in _found_at(record, column)}
        used = {*self.by_field.values(), *(column.partition(".")[0] for column in self.nested_in(record))}
        unused = (name for name in record if name not in used)
        return {f"the file's own {name}" if name in self.by_field else name: record[name] for name in unused} | mapped


def _found_at(record: Mapping[str, object], column: str) -> list[object]:
    """Returns the column's value in a list, or nothing. Dots lead into objects, and numbers into lists."""
    if column in record:
        return [record[column]]
    first, *path = column.split(".")
    if first not in record:
        return []
    try:
        return [reduce(_part_of, path, unpacked(first, record[first]))]
    except LookupError:
        return []


def _part_of(value: object, key: str) -> object:
    if isinstance(value, Mapping):
        return by_name(value.items())[key]
    if not isinstance(value, list):
        raise LookupError(key)
    return value[int(key[:9])] if key.isdecimal() else [_part_of(each, key) for each in value]


def listed_columns(names: Iterable[str]) -> str:
    shown = [name[:40] for name in names if name]
    more = ", …" if len(shown) > _LISTED else ""
    return f"Its columns are {', '.join(shown[:_LISTED])}{more}"


def mapping_advice(names: Iterable[str], missing: str = "prompt") -> str:
    return f"{listed_columns(names)}. Say which is which, as in --column {missing}=COLUMN"
