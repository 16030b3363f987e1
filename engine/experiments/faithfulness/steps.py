"""A few prompts to a step, once all are scored."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kattr.engine.experiments.controls import highest
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.removal import curves, random_orders
from kattr.engine.experiments.sampling import chunks
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def plan(bench: Bench, spec: Faithfulness) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    items = [item for fact in facts for item in fact]
    measuring = [partial(_measure, bench, spec, step, some) for step, some in enumerate(chunks(items))]
    return [opening, *bench.scoring_steps(items), *measuring]


def _measure(bench: Bench, spec: Faithfulness, step: int, items: Sequence[Item]) -> Finding:
    usable, left_out = bench.subject_cases(items)
    summaries = bench.cache.summaries([case.item for case in usable])
    cases = [case for case, summary in zip(usable, summaries, strict=True) if summary]
    left_out += ["It could not be scored."] * (len(usable) - len(cases))
    if not cases:
        return Finding(left_out=left_out)
    tops = [summary.top_neurons[: spec.top].astype(int) for summary in summaries if summary]
    if len(tops[0]) < spec.top:
        raise KattrError(f"This method ranks only {len(tops[0])} neurons, so the curve cannot go on to {spec.top}.")
    active = [highest(each, spec.top) for each in bench.activations(cases)]
    orders = (tops, active, random_orders(bench, step, tops))
    return Finding(RemovalCurves(*(curves(bench, spec, cases, each) for each in orders)), left_out=left_out)
