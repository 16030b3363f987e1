"""BMLAMA (Qi et al.): a file for each language, in which row n is the same fact."""

import re
from pathlib import Path

from kattr.prompts.formats import table
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text, stem_of
from kattr.prompts.items import make_item

_REQUIRED = ("prompt", "ans", "subject")
_SPLIT_HEADER = ["prompt", "ans", "candidate", "ans", "subject"]  # zh.tsv has a tab within "Candidate Ans"
_LANGUAGE = re.compile(r"(?:.*[-_. ])?([a-z]{2,3})")


def recognises(opening: str) -> bool:
    header = table.find_header(opening.split("\n"), _REQUIRED)
    return bool(header and "target" not in header.names and any("candidate" in name for name in header.names))


def read(path: Path, reading: Reading) -> None:
    named = _LANGUAGE.fullmatch(stem_of(path).lower())
    language = named[1] if named else ""
    if not reading.wants("", language):
        return
    if not language:
        reading.note(f"{path.name} is not named after its language, as en.tsv is, so its prompts have none.")
    lines = read_text(path).split("\n")
    header = table.header_in(path, lines, _REQUIRED)
    if header.names == _SPLIT_HEADER:
        header = header._replace(names=["prompt", "ans", "candidate_ans", "subject"])
    reading.ignored_fields |= set(header.names) - {"", *_REQUIRED}
    rows = list(table.records_under(path, lines, header, _REQUIRED))

    # Rows match by their place alone, so files of unequal length must not pass for one data set.
    first_path, length = reading.shared.setdefault("BMLAMA", (path, len(rows)))
    if length != len(rows):
        problem = f"it has {len(rows):,} rows and {first_path} has {length:,}, so their facts cannot be matched by row"
        raise error_at(path, None, problem)
    name = f"bmlama-{language or stem_of(path)}"
    reading.describe(name, description="BMLAMA, by Qi et al. (2023), Apache 2.0.", tags="bmlama, public")
    for number, (row, cells) in enumerate(rows, 1):
        with located(path, row.line):
            values = {"prompt": cells.get("prompt"), "target": cells.get("ans"), "subject": cells.get("subject")}
            reading.add(name, make_item(values | {"language": language, "fact": f"bmlama {number}/{length}"}))
