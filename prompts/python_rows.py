"""Items from the rows that a Python caller has: dicts, tuples or a DataFrame."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, ROW_FIELDS, Continues, Item, make_item


def items_from_rows(rows: Any, continues: Continues) -> list[Item]:
    if hasattr(rows, "to_dict"):
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    items = []
    for number, row in enumerate(rows, 1):
        try:
            items.append(make_item(row_values(row), continues))
        except KattrError as error:
            raise KattrError(f"Row {number}: {error.sentence}") from None
    return items


def row_values(row: Any) -> dict[str, object]:
    if isinstance(row, Mapping):
        values = {str(name).strip().lower(): value for name, value in row.items()}
    elif isinstance(row, Collection) and not isinstance(row, str) and 2 <= len(row) <= len(ROW_FIELDS):
        values = dict(zip(ROW_FIELDS, row, strict=False))
    else:
        raise KattrError("Give a dict, or a prompt and a target with perhaps a foil and a twin.")
    if unknown := [name for name in values if name not in ITEM_FIELDS]:
        raise KattrError(f"'{unknown[0]}' is not one of an item's fields: {', '.join(ITEM_FIELDS)}.")
    return {name: plain_value(value) for name, value in values.items()}


def plain_value(value: object) -> object:
    """pandas writes NaN for a blank, and so holds whole numbers as floats."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    if math.isnan(value):
        return None
    return math.trunc(value) if isinstance(value, Integral) or float(value).is_integer() else value
