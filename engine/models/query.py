"""What is asked of a model, in tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

# In a baseline's ids, this stands for the mean of all embeddings.
MEAN_TOKEN = -1
# An answer of these tokens fills a row up to its batch's number of answers, and has no probability.
NO_ANSWER = -1


def shared_length(rows: Sequence[Sequence[int]]) -> int:
    """Counts the tokens with which all these rows begin."""
    columns = enumerate(zip(*rows, strict=False))
    return next((at for at, column in columns if len(set(column)) > 1), min(map(len, rows)))


@dataclass(frozen=True)
class Query:
    """One input and the answers to score on it, each with one token per position.

    A placed query is one that is scored token by token. Only such a query has `moved`, `baseline` and `subject`.
    """

    token_ids: tuple[int, ...]
    positions: tuple[int, ...]
    answers: tuple[tuple[int, ...], ...]
    moved: tuple[int, ...] = ()  # the positions whose neurons move
    baseline: tuple[int, ...] = ()  # the token ids of the run whose activations they move from, unless that is zero
    subject: tuple[int, ...] = ()  # the subject's positions

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of positions and of answers, which the queries of one batch must share."""
        return len(self.positions), len(self.answers)

    def has_input_of(self, other: "Query") -> bool:
        if (self.token_ids, self.positions) != (other.token_ids, other.positions):
            return False
        return (self.moved, self.baseline, self.subject) == (other.moved, other.baseline, other.subject)

    @property
    def first_change(self) -> int:
        """The first position at which the query can differ from its baseline, in a causal model."""
        if not self.baseline:
            return min(self.moved)
        pairs = enumerate(zip(self.token_ids, self.baseline, strict=True))
        return next(position for position, (own, other) in pairs if own != other)

    def positions_in(self, other: "Query") -> list[int]:
        """Maps each position to its match in a query of the same prompt, whose answer has another number of tokens."""
        last = other.positions[-1]
        shift = last - self.positions[-1]
        return [at + shift if at > self.positions[-1] else min(at, last) for at in range(len(self.token_ids))]

    def with_answers_of(self, other: "Query") -> "Query":
        """Adds the answers of a query that has the same input, so that the two can share forward passes."""
        return replace(self, answers=self.answers + other.answers)


@dataclass(frozen=True, eq=False)
class Scaling:
    """A query whose `neurons` are multiplied by `factor`: at its `moved` positions, or else at its answer."""

    query: Query
    neurons: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    factor: float = 1
    of_heads: bool = False  # whether the numbers are those of heads
