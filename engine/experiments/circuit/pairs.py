"""Chooses the pairs that a circuit is found on, and the others that it is judged on."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.pooling import Pooling, pooling_of
from kattr.engine.experiments.circuit.spec import Circuit
from kattr.engine.experiments.job import TEST
from kattr.engine.experiments.sampling import chunks, joined
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.experiments.token_bench import PlacedCase

# Pairs are read in parts of this many times the limit, since some will not be usable.
_READ = 4
_TWO_INPUTS = "Its forms need different inputs, as forms of several tokens may, so no one run has its margin."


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
    rng = random.Random(spec.seed)
    groups = _shuffled_groups(bench, rng)
    notes = []
    if TEST in bench.controls:
        sides = [joined(groups), rng.sample(bench.controls[TEST], len(bench.controls[TEST]))]
    else:
        sides = [joined(groups[::2]), joined(groups[1::2])]
        notes.append(f"The pairs were split in two by seed {spec.seed}.")
    (first, refused), (second, also_refused) = (_usable(bench, side, spec.limit) for side in sides)
    left_out = refused + also_refused
    if not (first and second):
        why = f" The first that is not: {left_out[0]}" if left_out else ""
        raise KattrError(f"A circuit needs usable pairs to be found on, and others to be judged on.{why}")

    cases = first + second
    pooling = pooling_of([case.layout for case in cases], spec.pool)
    training = [place for place in pooling.slots if place < len(first)][: spec.limit]
    seen = {text for place in training for text in (cases[place].item.prompt, cases[place].item.twin)}
    others = [place for place in pooling.slots if place >= len(first)]
    testing = [place for place in others if seen.isdisjoint((cases[place].item.prompt, cases[place].item.twin))]
    if len(testing) < len(others):
        notes.append(f"Left out {counted(len(others) - len(testing), 'test pair')} with a prompt that was trained on.")
    if not (training and testing):
        raise KattrError(" ".join(["No pairs are left on one side.", *notes, *pooling.notes]))
    return PairSplit(cases, pooling, training, testing[: spec.limit], [*notes, *pooling.notes], left_out)


def _shuffled_groups(bench: Bench, rng: random.Random) -> list[list[Item]]:
    """Shuffles the items in groups that must stay on one side: a fact's paraphrases, or a pair and its mirror."""
    groups: dict[object, list[Item]] = defaultdict(list)
    for each in bench.subjects:
        for item in dict.fromkeys(each.items):
            is_fact = bool(item.fact or (item.subject and not item.is_grammar))
            groups[item.fact_key_in(each.kind) if is_fact else frozenset((item.prompt, item.twin))].append(item)
    return rng.sample(list(groups.values()), len(groups))


def _usable(bench: Bench, items: Sequence[Item], wanted: int) -> tuple[list[PlacedCase], list[str]]:
    """Reads items until it has `wanted` usable cases. Returns those, and why the others that it read are not."""
    usable: list[PlacedCase] = []
    left_out: list[str] = []
    for part in chunks(items, _READ * wanted):
        cases, reasons = bench.placed_cases(part)
        usable += [case for case in cases if case.has_one_input]
        left_out += reasons + [_TWO_INPUTS for case in cases if not case.has_one_input]
        if len(usable) >= wanted:
            break
    return usable, left_out
