"""Chooses the pairs that a circuit or a graph is found on, and the others that it is judged on."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kattr.engine.experiments.job import TEST
from kattr.engine.experiments.sampling import chunks, joined
from kattr.engine.experiments.spec import Sampling
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.experiments.token_bench import PlacedCase

# Pairs are read in parts of this many times the limit, since some will not be usable.
_READ = 4
_TWO_INPUTS = "Its forms need different inputs, as forms of several tokens may, so no one run can contrast them."


@dataclass(frozen=True)
class Sides:
    """Each side has at least as many usable pairs as the limit, if there are so many."""

    training: list[PlacedCase]
    testing: list[PlacedCase]
    are_one_set: bool  # whether the user asked to judge on the very set that it is found on
    notes: list[str]
    left_out: list[str]

    def unseen(self, training: Sequence[PlacedCase], testing: Sequence[PlacedCase]) -> list[PlacedCase]:
        """Keeps the test pairs whose prompt and twin are not trained on, and adds a note if it leaves any out."""
        seen = {text for case in training for text in (case.item.prompt, case.item.twin) if text}
        kept = [case for case in testing if seen.isdisjoint((case.item.prompt, case.item.twin))]
        if len(kept) < len(testing):
            pairs = counted(len(testing) - len(kept), "test pair")
            self.notes.append(f"Left out {pairs} with a prompt that was trained on.")
        if not (training and kept):
            raise KattrError(" ".join(["No pairs are left on one side.", *self.notes]))
        return kept


def two_sides(bench: Bench, spec: Sampling, noun: str) -> Sides:
    rng = random.Random(spec.seed)
    groups = _shuffled_groups(bench, rng)
    notes = []
    if TEST in bench.controls:
        sides = [joined(groups), rng.sample(bench.controls[TEST], len(bench.controls[TEST]))]
    else:
        sides = [joined(groups[::2]), joined(groups[1::2])]
        notes.append(f"The pairs were split in two by seed {spec.seed}.")
    are_one_set = set(sides[0]) == set(sides[1])
    second, of_second = _usable(bench, sides[1], spec.limit)
    first, of_first = (second, []) if are_one_set else _usable(bench, sides[0], spec.limit)
    left_out = of_first + of_second
    if not (first and second):
        why = f" The first that is not: {left_out[0]}" if left_out else ""
        raise KattrError(f"A {noun} needs usable pairs to be found on, and others to be judged on.{why}")
    return Sides(first, second, are_one_set, notes, left_out)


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
