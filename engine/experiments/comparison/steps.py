"""Each step runs every method on a few prompts."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kattr.engine.experiments.comparison.spec import AGREEMENT_TOP, ComparedPrompts, Comparison, MethodTried
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.removal import curves, random_orders
from kattr.engine.experiments.sampling import chunks, joined, split_like
from kattr.engine.records.results import Summary
from kattr.engine.scoring.methods import methods_at_answer
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case


_COMPARED_AT_ONCE = 4


def plan(bench: Bench, spec: Comparison) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    parts = chunks(joined(facts), _COMPARED_AT_ONCE)
    return [opening, *bench.steps_over(list(enumerate(parts)), partial(_compare, bench, spec))]


def _compare(bench: Bench, spec: Comparison, steps: Sequence[tuple[int, Sequence[Item]]]) -> list[Finding]:
    """Scores the prompts by every method. It ignores stored scores, since the methods are being timed."""
    by_part, left_out = zip(*(bench.subject_cases(items) for _, items in steps), strict=True)
    items = [case.item for case in joined(by_part)]
    results = []
    seconds = {}
    for method in methods_at_answer():
        started = time.perf_counter()
        settings = replace(bench.settings, method=method)
        results.append(bench.cache.score(items, settings, bench.budget, reuse=False))
        seconds[method] = (time.perf_counter() - started) / max(1, len(items))
    scored = split_like(zip(joined(by_part), zip(*results, strict=True), strict=True), by_part)
    parts = zip(steps, scored, left_out, strict=True)
    return [_finding(bench, spec, step, own, seconds, reasons) for (step, _), own, reasons in parts]


def _finding(
    bench: Bench,
    spec: Comparison,
    step: int,
    scored: Sequence[tuple[Case, Sequence[Summary | str]]],
    seconds: Mapping[str, float],
    left_out: list[str],
) -> Finding:
    """Builds one step's finding. `scored` pairs each case with what each method gave for it."""
    kept = []
    results: dict[str, list[Summary]] = {method: [] for method in methods_at_answer()}
    for case, of_case in scored:
        if errors := [each for each in of_case if isinstance(each, str)]:
            left_out.append(errors[0])
            continue
        kept.append(case)
        summaries = [each for each in of_case if isinstance(each, Summary)]
        for method, summary in zip(results, summaries, strict=True):
            results[method].append(summary)
    if not kept:
        return Finding(left_out=left_out)

    tops = {method: [spec.order_in(each) for each in own] for method, own in results.items()}
    methods = {
        method: MethodTried(
            [each.top_neurons[:AGREEMENT_TOP].tolist() for each in own],
            curves(bench, spec, kept, tops[method]),
            [seconds[method]] * len(kept),
        )
        for method, own in results.items()
    }
    at_random = curves(bench, spec, kept, random_orders(bench, step, next(iter(tops.values()))))
    return Finding(ComparedPrompts(methods, at_random), left_out=left_out)
