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
_NEURONS = ("neuron", "neuron_index", "neuron_idx", "neuron_id", "unit", "index")
_CHOICES = [*((layer, neuron) for neuron in _NEURONS for layer in _LAYERS), ("neuron",)]
_NUMBER = re.compile(r"L?(\d{1,7})(?:\.0)?", re.IGNORECASE)
_NAME = re.compile(r"L?(\d{1,4}):(\d{1,7})", re.IGNORECASE)


def neurons_in_file(path: Path) -> list[Neuron]:
    if path.suffix.lower() == ".npy":
        raise KattrError(f"{path} is a mask, which kattr only writes. Give a CSV with the columns layer and index.")
    text = read_text(path)
    columns = next((each for each in _CHOICES if find_header(text, each)), ("layer", "index"))
    header = header_in(path, text, columns)
    *layer, _ = columns
    candidates = _neuron_columns(header.names, layer[0]) if layer else ["neuron"]
    neurons: dict[Neuron, None] = {}
    for place, (line, row) in enumerate(rows_under(path, text, header, columns, used=candidates)):
        # pandas gives the name `index` to its row numbers, and a user may count from 1.
        is_row_number = len(candidates) > 1 and row.get("index", "").strip() in (str(place), str(place + 1))
        names = [name for name in candidates if name != "index" or not is_row_number]
        with located(path, line):
            found = {_neuron([*layer, name], row) for name in names}
            if len(found) > 1:
                raise KattrError(f"{' and '.join(names)} could each be the neuron's number; keep one of these columns")
        neurons[found.pop()] = None
        if len(neurons) > MOST_IN_GROUP:
            raise error_at(path, line, f"a group has at most {MOST_IN_GROUP:,} neurons")
    return list(neurons)


def _neuron_columns(names: list[str], layer: str) -> list[str]:
    """An `index` that follows the layer is the neuron's number, as kattr writes it. Otherwise several may be."""
    after_layer = [name for name in names[names.index(layer) :] if name in _NEURONS]
    return ["index"] if after_layer[:1] == ["index"] else [name for name in _NEURONS if name in names]


def _neuron(columns: Sequence[str], row: dict[str, str]) -> Neuron:
    cells = [row.get(name, "").strip() for name in columns]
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
