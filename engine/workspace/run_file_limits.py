"""Reads a run file's JSON within limits, so that a small file cannot take the machine's memory."""

import json
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NoReturn

from kattr.prompts.display import size_text
from kattr.prompts.errors import KattrError

MANIFEST = "run.json"
LARGEST_MANIFEST = 10**8
MOST_NEURONS = 2 * 10**7
_LONGEST_LINE = 8 * 10**6
_MOST_VALUES = 10**7
_DEEPEST = 16
# Parts under this size may unpack at any ratio. kattr packs lightly: zeros by 230 to 1, and a manifest by far less.
_SMALL = 4 * 10**6
_RATIO = 300
_MANIFEST_RATIO = 100


class PastLimit(KattrError):
    pass


def check_sizes(archive: zipfile.ZipFile) -> None:
    """By the sizes that the file states, which reading it never exceeds."""
    for part in archive.infolist():
        is_manifest = part.filename.endswith(MANIFEST)
        ratio = _MANIFEST_RATIO if is_manifest else _RATIO
        if is_manifest and part.file_size > LARGEST_MANIFEST:
            raise PastLimit(f"its {MANIFEST} is over the limit of {size_text(LARGEST_MANIFEST)}")
        if part.file_size > max(_SMALL, ratio * part.compress_size):
            raise PastLimit(f"a part unpacks to {size_text(part.file_size)}, over the limit of {ratio} times its size")


def manifest_in(file: IO[bytes]) -> Any:
    with file:
        text = file.read()
    if text.count(b",") > _MOST_VALUES:
        raise PastLimit(f"its {MANIFEST} has more than {_MOST_VALUES:,} values, the limit")
    manifest = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    level = [manifest]
    for _ in range(_DEEPEST):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise PastLimit(f"its {MANIFEST} is nested more than {_DEEPEST} deep, the limit")
    return manifest


def records_in(file: IO[bytes]) -> Iterator[Any]:
    with file:
        while line := file.readline(_LONGEST_LINE + 1):
            if len(line) > _LONGEST_LINE:
                raise PastLimit(f"a line is over the limit of {size_text(_LONGEST_LINE)}")
            yield json.loads(line, parse_constant=_refuse)


def _finite(text: str) -> float:
    return value if math.isfinite(value := float(text)) else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a finite number")
