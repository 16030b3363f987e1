"""The choices that shape a view but not a score."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from kattr.engine.records.options import Option, read_in_place
from kattr.prompts.errors import KattrError

MEASURES = {"jaccard": "Jaccard", "smaller": "share of smaller", "shared": "shared neurons"}
_LONGEST_NAME = 256  # of a file, in bytes
POOLS = ("auto", "position", "role")

# Experiments' specs use these too.
Threshold = Annotated[float, Option("A prompt selects scores above this share of its maximum.", low=0)]
Agreement = Annotated[float, Option("A fact selects what more than this share of its prompts do.", 0, 1)]
Absolute = Annotated[bool, Option("Read t as a score, not as a share of the maximum.")]
KnownOnly = Annotated[bool, Option("Keep only prompts whose answer is the first choice, or beats its foils.")]
Pool = Annotated[str, Option("How tokens are lined up. auto is by position if lengths are equal.", choices=POOLS)]


@dataclass(frozen=True)
class Parameters:
    t: Threshold = 0.3
    p: Agreement = 0.5
    absolute: Absolute = False
    measure: Annotated[str, Option("Of overlap.", choices=MEASURES)] = "jaccard"
    known_only: KnownOnly = False
    per_probability: Annotated[bool, Option("Divide each prompt's scores by its answer's probability.")] = False
    unequal: Annotated[bool, Option("Keep pairs whose two forms have different numbers of tokens.")] = False
    pool: Pool = "auto"
    fact: Annotated[str, Option("In the languages view, open one fact: by its name, fact or subject.")] = ""
    models: tuple[str, ...] = ()  # to set side by side; with none, all that have scores

    def __post_init__(self) -> None:
        read_in_place(self)
        object.__setattr__(self, "models", model_names(self.models))
        if self.t > 1 and not self.absolute:
            raise KattrError(f"'t' is {self.t:g}; as a share of the maximum it must be from 0 to 1.")
        if self.p == 1:
            raise KattrError("'p' is 1; it must be below 1, since more than that share of the prompts must agree.")


def model_names(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Reads models' names from a list, or from one text with commas between them."""
    if isinstance(given, str | os.PathLike):
        parts = os.fspath(given).split(",")
        # A folder's own name may hold a comma.
        given = [given] if len(os.fsencode(given)) < _LONGEST_NAME and Path(given).is_dir() else parts
    names = [*given] if isinstance(given, Iterable) else [given]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise KattrError("Several models are given by their names or folders, not as objects.")
    return tuple(dict.fromkeys(filter(None, (os.fspath(name).strip() for name in names))))
