"""JSON Lines, one item to a line. A JSON list of items, an object that wraps one, and Parquet read the same."""

import json
from collections.abc import Sequence
from pathlib import Path

from kattr.prompts.formats.reading import Reading, flat_records
from kattr.prompts.formats.records import rows_of
from kattr.prompts.formats.source import located
from kattr.prompts.items import PromptSet


def read(path: Path, reading: Reading) -> None:
    for line, record in rows_of(path, reading.ignored_fields, reading.columns.source("prompt")):
        with located(path, line):
            reading.add_record(record)


def write(sets: Sequence[PromptSet]) -> str:
    records = (record for each in sets for record in flat_records(each))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
