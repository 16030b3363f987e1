"""The steps of a trace, each of which patches a few prompts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.sampling import chunks, joined, split_like
from kattr.engine.experiments.tracing.spec import TracedPrompt, TracedPrompts, Tracing
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.experiments.token_bench import PlacedCase

# The most characters of prompts in one step. Long prompts take seconds each, and a pause waits for the step.
_CHARACTERS = 600


def plan(bench: Bench, spec: Tracing) -> list[Step]:
    facts, opening = bench.facts(whole=False)
    items = joined(facts)
    size = max(1, min(16, _CHARACTERS // max(len(item.prompt) for item in items)))
    return [opening, *bench.steps_over(list(chunks(items, size)), partial(_trace, bench, spec))]


def _trace(bench: Bench, spec: Tracing, parts: Sequence[Sequence[Item]]) -> list[Finding]:
    by_part, left_out = zip(*(bench.placed_cases(items) for items in parts), strict=True)
    cases: list[PlacedCase] = joined(by_part)
    scores = _scores(bench, cases) if spec.is_estimated else [None] * len(cases)
    traced = [
        TracedPrompt(case.layout, found.clean, found.baseline, found.gains.tolist(), own)
        for case, found, own in zip(cases, bench.tokens.patched(cases, spec.site), scores, strict=True)
    ]
    return [
        Finding(TracedPrompts(own) if own else None, left_out=reasons)
        for own, reasons in zip(split_like(traced, by_part), left_out, strict=True)
    ]


def _scores(bench: Bench, cases: Sequence[PlacedCase]) -> list[list[list[float]] | None]:
    items = [case.item for case in cases]
    bench.cache.score(items, bench.settings, bench.budget, reuse=True)
    return [bench.cache.token_scores(each).cells.tolist() if each else None for each in bench.cache.summaries(items)]
