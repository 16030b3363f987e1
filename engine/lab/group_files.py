"""Reads a group's neurons from a table, as kattr or a script of the user's has written it."""

import re
from collections.abc import Sequence
from pathlib import Path

from kattr.engine.records.neuron_groups import MOST_IN_GROUP
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.header import find_header, header_in
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.formats.table_rows import rows_under

_LAYERS = ("layer", "layer_index", "layer_idx", "layer_id")
# `index` comes last, because pandas gives that name to its row numbers.
_NEURONS = ("neuron", "neuron_index", "neuron_idx", "neuron_id", "unit", "index")
_CHOICES = [*((layer, neuron) for neuron in _NEURONS for layer in _LAYERS), ("neuron",)]
_NUMBER = re.compile(r"L?(\d{1,7})(?:\.0)?", re.IGNORECASE)
_NAME = re.compile(r"L?(\d{1,4}):(\d{1,7})", re.IGNORECASE)


def neurons_in_file(path: Path) -> list[Neuron]:
    if path.suffix.lower() == ".npy":
        raise KattrError(f"{path} is a mask, which kattr only writes. Give a CSV with the columns layer and index.")
    text = read_text(path)
    columns = next((each for each in _CHOICES if find_header(text, each)), ("layer", "index"))
    neurons: dict[Neuron, None] = {}
    for line, row in rows_under(path, text, header_in(path, text, columns), columns):
        with located(path, line):
            neurons[_neuron(columns, [row.get(name, "").strip() for name in columns])] = None
        if len(neurons) > MOST_IN_GROUP:
            raise error_at(path, line, f"a group has at most {MOST_IN_GROUP:,} neurons")
    return list(neurons)


def _neuron(columns: Sequence[str], cells: Sequence[str]) -> Neuron:
    if named := _NAME.fullmatch(cells[-1]):
        return int(named[1]), int(named[2])
    if len(cells) == 1:
        raise KattrError(f"the neuron is '{cells[0][:40]}'; write it like L9:1234, or add a column 'layer'")
    return _number(columns[0], cells[0]), _number(columns[1], cells[1])


def _number(column: str, cell: str) -> int:
    found = _NUMBER.fullmatch(cell)
    if not found:
        raise KattrError(f"the {column} is '{cell[:40]}'; it must be a whole number, 0 or more")
    return int(found[1])
