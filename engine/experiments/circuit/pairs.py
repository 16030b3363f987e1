"""Lines up the tokens of the pairs that a circuit is found on, and of those that it is judged on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.pooling import Pooling, pooling_of
from kattr.engine.experiments.circuit.spec import Circuit
from kattr.engine.experiments.pairs import two_sides

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.experiments.token_bench import PlacedCase


@dataclass(frozen=True)
class PairSplit:
    """The pairs of a circuit. `training` and `testing` are places in `cases`, and in the pooling's slots."""

    cases: list[PlacedCase]
    pooling: Pooling
    training: list[int]
    testing: list[int]
    notes: list[str]
    left_out: list[str]

    def slotted(self, places: Sequence[int]) -> list[tuple[PlacedCase, np.ndarray]]:
        return [(self.cases[place], self.pooling.slots[place]) for place in places]


def split_pairs(bench: Bench, spec: Circuit) -> PairSplit:
    sides = two_sides(bench, spec, "circuit")
    cases = sides.training + sides.testing
    pooling = pooling_of([case.layout for case in cases], spec.pool)
    sides.notes.extend(pooling.notes)
    training = [place for place in pooling.slots if place < len(sides.training)][: spec.limit]
    others = [place for place in pooling.slots if place >= len(sides.training)]
    unseen = {case.item for case in sides.unseen([cases[at] for at in training], [cases[at] for at in others])}
    testing = [place for place in others if cases[place].item in unseen][: spec.limit]
    return PairSplit(cases, pooling, training, testing, sides.notes, sides.left_out)
