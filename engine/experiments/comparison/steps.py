"""Each step runs every method on a few prompts."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.experiments.comparison.spec import AGREEMENT_TOP, ComparedPrompts, Comparison, MethodTried
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.removal import curves, random_orders
from kattr.engine.experiments.sampling import chunks
from kattr.engine.scoring.methods import METHODS
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


_COMPARED_AT_ONCE = 4


def plan(bench: Bench, spec: Comparison) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    parts = chunks([item for fact in facts for item in fact], _COMPARED_AT_ONCE)
    return [opening, *(partial(_compare, bench, spec, step, items) for step, items in enumerate(parts))]


def _compare(bench: Bench, spec: Comparison, step: int, items: Sequence[Item]) -> Finding:
    """Computes afresh what may be stored already, since it is also being timed."""
    cases, left_out = bench.subject_cases(items)
    results = {}
    seconds = {}
    for method in METHODS:
        started = time.perf_counter()
        settings = replace(bench.settings, method=method)
        results[method] = bench.cache.score([case.item for case in cases], settings, bench.budget, reuse=False)
        seconds[method] = (time.perf_counter() - started) / max(1, len(cases))

    kept = []
    tops: dict[str, list[np.ndarray]] = {method: [] for method in METHODS}
    for case, *of_case in zip(cases, *results.values(), strict=True):
        if errors := [each for each in of_case if isinstance(each, str)]:
            left_out.append(errors[0])
            continue
        kept.append(case)
        for method, summary in zip(METHODS, of_case, strict=True):
            tops[method].append(summary.top_neurons[: spec.top])
    if not kept:
        return Finding(left_out=left_out)

    methods = {
        method: MethodTried(
            [top[:AGREEMENT_TOP].tolist() for top in own], curves(bench, spec, kept, own), [seconds[method]] * len(kept)
        )
        for method, own in tops.items()
    }
    at_random = curves(bench, spec, kept, random_orders(bench, step, next(iter(tops.values()))))
    return Finding(ComparedPrompts(methods, at_random), left_out=left_out)
