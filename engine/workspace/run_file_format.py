"""What a run file holds, and how its JSON is read within limits, so that a small file cannot use up the memory.

A run is four members of a zip: run.json (a `Manifest`), sets.jsonl (the items, set after set), results.jsonl (a
`ResultLine` for each prompt and answer) and scores.f32 (the dense scores, in the same order, as little-endian float32).
Several runs are in folders numbered from 1, beside a run.json that only counts them.

Runs are written in format 6. A field has a default where an earlier format lacks it.
"""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from kattr.engine.records.inputs import ModelInput
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import MOST_IN_GROUP
from kattr.engine.records.results import Choice, Guess
from kattr.engine.records.runs import Failure, Run
from kattr.prompts.display import size_text
from kattr.prompts.errors import KattrError

T = TypeVar("T")
FORMAT = 6
FORMAT_OF_INDEX = 4  # of the run.json that counts several runs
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


class SetEntry(Struct):
    name: str
    items: int  # how many lines of sets.jsonl it has
    kind: str
    description: str
    tags: tuple[str, ...]
    role: str = ""


class GroupEntry(Struct):
    """A saved group of the model's neurons."""

    name: str
    notes: str
    neurons: Annotated[tuple[tuple[int, int], ...], Meta(min_length=1, max_length=MOST_IN_GROUP)]


class Manifest(Struct, omit_defaults=True):
    format: Annotated[int, Meta(ge=1)]
    run: Run
    model: Model
    sets: list[SetEntry]
    failures: list[Failure]
    findings: list[dict[str, Any]] = []
    edition: int | None = None  # of the kattr that scored the run
    earlier_tokens: bool = True  # in a file with no edition, this tells edition 1 from edition 2
    groups: list[GroupEntry] = []


@dataclass(frozen=True, eq=False)
class ResultLine(Guess):
    prompt: str
    answer: str
    key: str
    residuals: list[float]
    statistics: list[list[float]]
    top_neurons: list[int]
    top_scores: list[float]
    dense: bool = True
    input: ModelInput | None = None
    foil: Guess | None = None
    choice: Choice | None = None
    by_token: bytes = b""  # packed `TokenScores`, which JSON has in base 64


class PastLimit(KattrError):
    pass


def check_sizes(archive: zipfile.ZipFile) -> None:
    """Checks the sizes that the zip states. Reading a part never gives more than its stated size."""
    for part in archive.infolist():
        is_manifest = part.filename.endswith(MANIFEST)
        ratio = _MANIFEST_RATIO if is_manifest else _RATIO
        if is_manifest and part.file_size > LARGEST_MANIFEST:
            raise PastLimit(f"its {MANIFEST} is over the limit of {size_text(LARGEST_MANIFEST)}")
        if part.file_size > max(_SMALL, ratio * part.compress_size):
            raise PastLimit(f"a part unpacks to {size_text(part.file_size)}, over the limit of {ratio} times its size")


def packing_for(manifest: bytes) -> int:
    """Leaves a manifest unpacked if it would near the limit on its ratio, as it may where prompts share examples."""
    is_repetitive = len(manifest) > max(_SMALL, _MANIFEST_RATIO // 2 * len(zlib.compress(manifest, 1)))
    return zipfile.ZIP_STORED if is_repetitive else zipfile.ZIP_DEFLATED


def manifest_in(text: bytes) -> dict[str, Any]:
    """Parses a run.json into plain values, since its format decides which fields it must have."""
    if text.count(b",") > _MOST_VALUES:
        raise PastLimit(f"its {MANIFEST} has more than {_MOST_VALUES:,} values, the limit")
    manifest = msgspec.json.decode(text, type=dict)
    level: list[Any] = [manifest]
    for _ in range(_DEEPEST):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise PastLimit(f"its {MANIFEST} is nested more than {_DEEPEST} deep, the limit")
    return manifest


def lines_in(file: IO[bytes], kind: type[T]) -> Iterator[T]:
    with file:
        while line := file.readline(_LONGEST_LINE + 1):
            if len(line) > _LONGEST_LINE:
                raise PastLimit(f"a line is over the limit of {size_text(_LONGEST_LINE)}")
            yield msgspec.json.decode(line, type=kind)
