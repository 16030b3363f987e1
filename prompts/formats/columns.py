"""Which of a file's columns holds which field, where the user has said so."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS
from kattr.prompts.values import column_name

SET_FIELDS = ("set", "kind", "description", "tags")
FIELDS = ITEM_FIELDS + SET_FIELDS
_LISTED = 12
_BEFORE_NEXT_FIELD = re.compile(r",(?=\s*(?:\w+\s*=|$))")


@dataclass(frozen=True)
class Columns:
    by_field: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Columns":
        by_field: dict[str, str] = {}
        for name, column in ((column_name(name), column_name(column)) for name, column in pairs):
            if name not in FIELDS:
                raise KattrError(f"'{name}' is not a field. The field comes first, and is one of {', '.join(FIELDS)}.")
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

    def applied(self, record: Mapping[str, object]) -> dict[str, object]:
        """A column that has a field's name, but has been passed over for another, gets a name that no field has."""
        mapped = {name: record[column] for name, column in self.by_field.items() if column in record}
        unused = (name for name in record if name not in self.by_field.values())
        return {f"the file's own {name}" if name in self.by_field else name: record[name] for name in unused} | mapped


def listed_columns(names: Iterable[str]) -> str:
    shown = [name[:40] for name in names if name]
    more = ", …" if len(shown) > _LISTED else ""
    return f"Its columns are {', '.join(shown[:_LISTED])}{more}"


def mapping_advice(names: Iterable[str], missing: str = "prompt") -> str:
    return f"{listed_columns(names)}. Say which is which, as in --column {missing}=COLUMN"
