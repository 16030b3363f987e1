"""The choices that shape a view but not a score."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kattr.prompts.errors import KattrError

MEASURES = {"jaccard": "Jaccard", "smaller": "share of smaller", "shared": "shared neurons"}
_LONGEST_NAME = 256  # of a file, in bytes
POOLS = ("auto", "position", "role")


@dataclass(frozen=True)
class Parameters:
    t: float = 0.3
    p: float = 0.5
    absolute: bool = False  # t is a score, not a share of each prompt's maximum
    measure: str = "jaccard"
    known_only: bool = False  # leave out the prompts that the model gets wrong
    per_probability: bool = False  # divide each prompt's scores by its answer's probability
    unequal: bool = False  # keep pairs whose two forms have different numbers of tokens
    pool: str = "auto"  # how the tokens of several prompts are lined up
    fact: str = ""  # the one to open, among many
    models: tuple[str, ...] = ()  # to set side by side; with none, all that have scores

    def __post_init__(self) -> None:
        object.__setattr__(self, "models", model_names(self.models))
        if not (0 <= self.t < math.inf if self.absolute else 0 <= self.t <= 1):
            raise KattrError(f"t is {self.t:g}; it must be {'0 or more' if self.absolute else 'from 0 to 1'}.")
        if not 0 <= self.p < 1:
            raise KattrError(f"P is {self.p:g}; it is a share of the prompts, at least 0 and below 1, such as 0.5.")
        if self.measure not in MEASURES:
            raise KattrError(f"The measure is '{self.measure}'; use one of {', '.join(MEASURES)}.")
        if self.pool not in POOLS:
            raise KattrError(f"The pool is '{self.pool}'; use one of {', '.join(POOLS)}.")


def model_names(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Reads models' names from a list, or from one text with commas between them."""
    if isinstance(given, str | os.PathLike):
        parts = os.fspath(given).split(",")
        # A folder's own name may hold a comma.
        given = [given] if len(os.fsencode(given)) < _LONGEST_NAME and Path(given).is_dir() else parts
    names = [*given]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise KattrError("Several models are given by their names or folders, not as objects.")
    return tuple(dict.fromkeys(filter(None, (os.fspath(name).strip() for name in names))))
