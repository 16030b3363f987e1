"""Tables that one JSON object holds, in the layouts of pandas' `to_json` and `to_dict`."""

from collections.abc import Collection
from typing import Any

from kattr.prompts.values import by_name, column_name


def rows_in(whole: dict[str, Any], keys: Collection[str]) -> list[dict[str, Any]]:
    """Returns the rows of an object that holds a table, or none. A row is an object with one of the `keys`."""
    parts = list(whole.values())
    if whole.keys() - {"index"} == {"columns", "data"}:
        return _zipped(whole["columns"], whole["data"])
    if all(isinstance(part, list) for part in parts):
        return _from_lists(whole)
    if not all(isinstance(part, dict) for part in parts):
        return []
    is_by_column = _has_one_of(keys, whole) or all(label.isdecimal() for part in parts for label in part)
    if not is_by_column:
        return parts
    labels = parts[0].keys() if parts else set()
    if any(part.keys() != labels for part in parts) or not (len(parts) > 1 or all(map(str.isdecimal, labels))):
        return []
    return [{name: column[label] for name, column in whole.items()} for label in labels]


def _has_one_of(keys: Collection[str], names: Collection[str]) -> bool:
    return any(column_name(name) in keys for name in names)


def _from_lists(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    are_equally_long = len({len(column) for column in columns.values()}) == 1
    holds_rows = any(isinstance(cell, dict) for column in columns.values() for cell in column[:1])
    if holds_rows or not are_equally_long:
        return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _zipped(names: Any, rows: Any) -> list[dict[str, Any]]:
    if not (isinstance(names, list) and isinstance(rows, list)):
        return []
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return []
    return [by_name(zip(map(str, names), row, strict=True)) for row in rows]
