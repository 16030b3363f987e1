"""JSON Lines, one item to a line. A JSON list of items reads the same."""

import json
from collections.abc import Sequence
from pathlib import Path

from kattr.prompts.formats.reading import Reading, flat_records
from kattr.prompts.formats.source import json_records, located
from kattr.prompts.items import PromptSet


def read(path: Path, reading: Reading) -> None:
    for line, record in json_records(path):
        with located(path, line):
            reading.add_record(record)


def write(sets: Sequence[PromptSet]) -> str:
    records = (record for each in sets for record in flat_records(each))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
