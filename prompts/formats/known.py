"""Meng et al.'s known_1000: prompts that stop before their answer."""

from pathlib import Path

from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.records import rows_of, text_at
from kattr.prompts.formats.source import located
from kattr.prompts.items import MASK, make_item

_USED = {"known_id", "prompt", "attribute", "subject", "relation_id"}


def read(path: Path, reading: Reading) -> None:
    reading.describe("known-1000", description="known_1000, by Meng et al. (2022), MIT licence.", tags="public")
    for line, row in rows_of(path, reading.ignored_fields, "known_id"):
        reading.ignored_fields |= row.keys() - _USED
        with located(path, line):
            asked = {"prompt": f"{text_at(row, 'prompt')} {MASK}.", "target": text_at(row, "attribute")}
            fact = {"subject": row.get("subject"), "relation": row.get("relation_id"), "language": "en"}
            reading.add("known-1000", make_item(asked | fact))
