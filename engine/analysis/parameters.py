"""The choices that shape a view but not a score."""

import math
from dataclasses import dataclass

from kattr.prompts.errors import KattrError

MEASURES = {"jaccard": "Jaccard", "smaller": "share of smaller", "shared": "shared neurons"}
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

    def __post_init__(self) -> None:
        if not (0 <= self.t < math.inf if self.absolute else 0 <= self.t <= 1):
            raise KattrError(f"t is {self.t:g}; it must be {'0 or more' if self.absolute else 'from 0 to 1'}.")
        if not 0 <= self.p < 1:
            raise KattrError(f"P is {self.p:g}; it is a share of the prompts, at least 0 and below 1, such as 0.5.")
        if self.measure not in MEASURES:
            raise KattrError(f"The measure is '{self.measure}'; use one of {', '.join(MEASURES)}.")
        if self.pool not in POOLS:
            raise KattrError(f"The pool is '{self.pool}'; use one of {', '.join(POOLS)}.")
