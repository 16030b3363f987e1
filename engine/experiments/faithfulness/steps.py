"""The steps of a faithfulness curve: they score all prompts, and then measure a few at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.removal import curves, random_orders
from kattr.engine.experiments.sampling import chunks, joined, split_like
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case


class _Part(NamedTuple):
    """One step's prompts, each with its own neurons and with random ones."""

    cases: list[Case]
    tops: list[np.ndarray]
    at_random: list[np.ndarray]
    left_out: list[str]


def plan(bench: Bench, spec: Faithfulness) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    items = joined(facts)
    measuring = bench.steps_over(list(enumerate(chunks(items))), partial(_measure, bench, spec))
    return [opening, *bench.scoring_steps(items), *measuring]


def _measure(bench: Bench, spec: Faithfulness, steps: Sequence[tuple[int, Sequence[Item]]]) -> list[Finding]:
    parts = [_prepare(bench, spec, step, items) for step, items in steps]
    by_part = [part.cases for part in parts]
    cases = joined(by_part)
    active = [bench.most_active(each, spec.top) for each in bench.activations(cases)]
    orders = (joined(part.tops for part in parts), active, joined(part.at_random for part in parts))
    columns = [split_like(curves(bench, spec, cases, each), by_part) for each in orders]
    return [
        Finding(RemovalCurves(*own) if part.cases else None, left_out=part.left_out)
        for part, *own in zip(parts, *columns, strict=True)
    ]


def _prepare(bench: Bench, spec: Faithfulness, step: int, items: Sequence[Item]) -> _Part:
    usable, left_out = bench.subject_cases(items)
    summaries = bench.cache.summaries([case.item for case in usable])
    cases = [case for case, summary in zip(usable, summaries, strict=True) if summary]
    left_out += ["It could not be scored."] * (len(usable) - len(cases))
    tops = [spec.order_in(summary) for summary in summaries if summary]
    return _Part(cases, tops, random_orders(bench, step, tops), left_out)
