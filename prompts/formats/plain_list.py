"""A text file: a table if it has a header, and otherwise prompts one to a line, as they are pasted."""

import re
from pathlib import Path

from kattr.prompts.formats import table
from kattr.prompts.formats.columns import column_name, mapping_advice
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.typed_lines import item_from_line, numbered_lines

_COLUMN_NAMES = re.compile(r"[a-z_]+( *[\t|,;] *[a-z_]+)+", re.IGNORECASE)


def recognises(opening: str) -> bool:
    return table.find_header(opening.split("\n"), ("prompt", "target")) is None


def read(path: Path, reading: Reading) -> None:
    slashed = []
    is_all_pairs = True
    for place, (line, content) in enumerate(numbered_lines(read_text(path))):
        if place == 0 and _COLUMN_NAMES.fullmatch(content):
            advice = mapping_advice(map(column_name, re.split("[\t|,;]", content)))
            raise error_at(path, line, f"this looks like a header, but lacks 'prompt' or 'target'. {advice}")
        with located(path, line):
            item = item_from_line(content, {}, reading.continues)
            reading.add(reading.default_name, item)
        is_all_pairs &= bool(item.foil)
        slashed += [line] * (f"[{item.target}/{item.foil}]" in content)
    for line in [] if is_all_pairs else slashed:
        reading.doubt("A slash in brackets is read as parting the answer from a foil", line)
