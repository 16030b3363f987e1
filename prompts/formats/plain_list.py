"""A text file: a table if it has a header, and otherwise prompts one to a line, as they are pasted."""

from pathlib import Path

from kattr.prompts.formats.columns import mapping_advice
from kattr.prompts.formats.header import find_header
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text
from kattr.prompts.typed_lines import doubts_in, item_from_cells, opening_header, typed_rows


def recognises(opening: str) -> bool:
    return find_header(opening, ("prompt", "target")) is None


def read(path: Path, reading: Reading) -> None:
    text = read_text(path)
    header_line, names = opening_header(text)
    if header_line:
        advice = mapping_advice(names, "target" if "prompt" in names else "prompt")
        raise error_at(path, header_line, f"this looks like a header, but lacks 'prompt' or 'target'. {advice}")
    for line, cells in typed_rows(text):
        with located(path, line):
            reading.add(reading.default_name, item_from_cells(cells, {}, reading.continues))
    for problem, line in doubts_in(text):
        reading.doubt(problem, line)
