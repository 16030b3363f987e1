"""A text file: a table if it has a header, and otherwise prompts one to a line, as they are pasted."""

import re
from pathlib import Path

from kattr.prompts.formats.columns import mapping_advice
from kattr.prompts.formats.header import find_header
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.typed_lines import is_header, item_from_cells, typed_rows
from kattr.prompts.values import column_name

_COLUMN_NAMES = re.compile(r"[a-z_]+( *[,;] *[a-z_]+)+", re.IGNORECASE)


def recognises(opening: str) -> bool:
    return find_header(opening, ("prompt", "target")) is None


def read(path: Path, reading: Reading) -> None:
    slashed = []
    is_all_pairs = True
    for place, (line, cells) in enumerate(typed_rows(read_text(path))):
        joined = ",".join(cells)
        if place == 0 and (is_header(cells) or _COLUMN_NAMES.fullmatch(joined)):
            names = [column_name(name) for name in re.split("[,;]", joined)]
            advice = mapping_advice(names, "target" if "prompt" in names else "prompt")
            raise error_at(path, line, f"this looks like a header, but lacks 'prompt' or 'target'. {advice}")
        with located(path, line):
            item = item_from_cells(cells, {}, reading.continues)
            reading.add(reading.default_name, item)
        if not item.foil:
            is_all_pairs = False
        elif f"[{item.target}/{item.foil}]" in joined:
            slashed.append(line)
    for line in [] if is_all_pairs else slashed:
        reading.doubt("A slash in brackets is read as parting the answer from a foil", line)
