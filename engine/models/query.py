"""What is asked of a model, in tokens."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Query:
    """One input and the answers to score on it, each with one token per position."""

    token_ids: tuple[int, ...]
    positions: tuple[int, ...]
    answers: tuple[tuple[int, ...], ...]

    def has_input_of(self, other: "Query") -> bool:
        return (self.token_ids, self.positions) == (other.token_ids, other.positions)

    def with_answers_of(self, other: "Query") -> "Query":
        """For two queries of one input, which then share its forward passes."""
        return replace(self, answers=self.answers + other.answers)


@dataclass(frozen=True, eq=False)
class Scaling:
    """A query whose `neurons`, given by their numbers, are multiplied by `factor` at the answer."""

    query: Query
    neurons: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    factor: float = 1
