"""Items from the rows that a Python caller has: dicts, tuples or a DataFrame."""

from collections.abc import Collection, Mapping, Set
from typing import Any

from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, ROW_FIELDS, Continues, Item, make_item
from kattr.prompts.values import by_name, none_if_nan


def items_from_rows(rows: Any, continues: Continues) -> list[Item]:
    if hasattr(rows, "to_dict"):
        if len(set(rows.columns)) < len(rows.columns):
            raise KattrError("Two of the DataFrame's columns have one name. Remove or rename one.")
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
        values = by_name((str(name), none_if_nan(value)) for name, value in row.items())
    elif isinstance(row, Collection) and not isinstance(row, str | Set) and 2 <= len(row) <= len(ROW_FIELDS):
        values = dict(zip(ROW_FIELDS, map(none_if_nan, row), strict=False))
    else:
        raise KattrError("Give a dict, or a prompt and a target with perhaps a foil and a twin.")
    if unknown := [name for name in values if name not in ITEM_FIELDS]:
        raise KattrError(f"'{unknown[0]}' is not one of an item's fields: {', '.join(ITEM_FIELDS)}.")
    return values
