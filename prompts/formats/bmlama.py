"""BMLAMA (Qi et al.): a file for each language, in which row n is the same fact."""

import re
from pathlib import Path

from kattr.prompts.formats.header import find_header, header_in
from kattr.prompts.formats.reading import Reading
from kattr.prompts.formats.source import error_at, located, read_text, stem_of
from kattr.prompts.formats.table_rows import rows_under
from kattr.prompts.items import make_item

_REQUIRED = ("prompt", "ans", "subject")
_SPLIT_HEADER = ["prompt", "ans", "candidate", "ans", "subject"]  # zh.tsv has a tab within "Candidate Ans"
_CODES = (
    "af|ar|az|be|bg|bn|ca|ceb|cs|cy|da|de|el|en|es|et|eu|fa|fi|fr|ga|gl|he|hi|hr|hu|hy|id|it|ja|ka|ko|la|lt|lv|ms|nl|"
    "pl|pt|ro|ru|sk|sl|sq|sr|sv|ta|th|tr|uk|ur|vi|zh"
)
_TAG = re.compile(rf"\b(?:{_CODES})(?:-(?!(?:{_CODES})\b)(?:[a-z]{{2}}|han[st]))?\b")
_OTHER_CODE = re.compile(r"(?!dev|val|all|new|old|raw|tmp|out)[a-z]{2,3}")
_OWN_NAME = re.compile(r"bmlama-?\d*")
_PART = re.compile(r"\b(train|dev|val|valid|validation|test)\b")


def recognises(opening: str) -> bool:
    header = find_header(opening, _REQUIRED)
    return bool(header and "target" not in header.names and any("candidate" in name for name in header.names))


def read(path: Path, reading: Reading) -> None:
    language, part = _language_and_part(stem_of(path))
    if not reading.wants("", language):
        return
    if not language:
        reading.note(f"{path.name} is not named after one language, as en.tsv is, so its prompts have none.")
    text = read_text(path)
    header = header_in(path, text, _REQUIRED)
    if header.names == _SPLIT_HEADER:
        header = header._replace(names=["prompt", "ans", "candidate_ans", "subject"])
    reading.ignored_fields |= set(header.names) - {"", *_REQUIRED}
    rows = list(rows_under(path, text, header, _REQUIRED, sentences=["prompt"], answers=["ans"]))

    # Rows match by their place alone, so files of unequal length must not pass for one data set.
    first_path, length = reading.shared.setdefault(f"BMLAMA{part}", (path, len(rows)))
    if length != len(rows):
        problem = f"it has {len(rows):,} rows and {first_path} has {length:,}, so their facts cannot be matched by row"
        raise error_at(path, None, problem)
    name = f"bmlama-{language}{part}" if language else f"bmlama-{stem_of(path)}"
    if (other := reading.shared.setdefault(name, path)) != path:
        raise error_at(path, None, f"both it and {other} would be the set '{name}'; import one of them")
    reading.describe(name, description="BMLAMA, by Qi et al. (2023), Apache 2.0.", tags="bmlama, public")
    for number, (line, cells) in enumerate(rows, 1):
        with located(path, line):
            values = {"prompt": cells.get("prompt"), "target": cells.get("ans"), "subject": cells.get("subject")}
            reading.add(name, make_item(values | {"language": language, "fact": f"bmlama{part} {number}/{length}"}))


def _language_and_part(stem: str) -> tuple[str, str]:
    """`fr_dev` gives `fr` and `-dev`, and `zh_CN` gives `zh-cn` and no part."""
    words = re.sub(r"[\W_]+", "-", stem.lower())
    part = "".join(f"-{word}" for word in _PART.findall(words))
    tags = _TAG.findall(words)
    if len(tags) == 1:
        return tags[0], part
    rest = _OWN_NAME.sub("", _PART.sub("", words)).strip("-")
    return rest if _OTHER_CODE.fullmatch(rest) else "", part
