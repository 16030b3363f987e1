"""The exact effects as a map, beside the estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table, TokenMap, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.intervals import ratio_interval
from kattr.engine.analysis.pooling import pooling_of
from kattr.engine.analysis.wording import number, strongest_cells
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.records.places import SITES
from kattr.prompts.display import counted

# Of the mean size of the prompts' own gaps. Below it, they mostly cancel.
_SMALL_GAP = 0.2


def report(spec: Tracing, findings: Sequence[Finding]) -> ViewData:
    everything = [prompt for each in required(TracedPrompts, findings) for prompt in each.traced]
    pooling = pooling_of([each.layout for each in everything], spec.pool)
    prompts = {place: everything[place] for place in pooling.slots}
    gaps = np.array([each.clean - each.baseline for each in prompts.values()])
    if not gaps.sum():
        raise NothingToShow("The prompts and their baselines give the same on average, so there is no gap to trace.")
    gains = np.array([pooling.summed(place, np.array(each.gains)) for place, each in prompts.items()])
    effects = ratio_interval(gains.reshape(len(gaps), -1), gaps, spec.seed)
    exact = effects.value.reshape(gains.shape[1:])
    reading = f"The share of the gap that one patch restores. {strongest_cells(pooling.labels, exact)}"
    maps = [TokenMap("map", f"Exact patching: {SITES[spec.site]}", "effect", pooling.labels, exact, reading)]
    columns: dict[str, Any] = {**maps[0].table().columns, "low": effects.low, "high": effects.high}

    clean, baseline = np.mean([(each.clean, each.baseline) for each in prompts.values()], 0).tolist()
    summary = {"site": spec.site, "clean": clean, "corrupted": baseline, "pooled_by": pooling.by, "correlation": None}
    notes = [*notes_on(findings), *pooling.notes]
    if all(each.scores for each in prompts.values()):
        estimate = sum(pooling.summed(place, np.array(each.scores)) for place, each in prompts.items()) / gaps.sum()
        summary["correlation"] = correlation = _correlation(exact, estimate)
        agreement = "" if correlation is None else f" It correlates with exact patching at {correlation:.3f}."
        reading = f"The sum of a cell's scores, over the gap.{agreement}"
        maps.append(TokenMap("estimate", "Estimate from the scores", "effect", pooling.labels, estimate, reading))
        columns["estimate"] = estimate.ravel()
    elif spec.is_estimated:
        notes.append("Some prompts could not be scored, so there is no estimate.")
    if abs(gaps.mean()) < _SMALL_GAP * np.abs(gaps).mean():
        notes.append("The prompts' gaps nearly cancel, so shares of their mean say little.")

    scale = max(each.top for each in maps)
    formats = {"label": ColumnFormat("token"), "effect": ColumnFormat("effect", "bar")}
    formats |= {"low": ColumnFormat("from"), "high": ColumnFormat("to")}
    cells = Table("cells", "Cells", columns, "With the 95% interval over prompts.", formats)
    caption = f"n = {counted(len(gaps), 'prompt')} · by {pooling.by} · gap {number(baseline)} → {number(clean)}"
    on_one_scale = [replace(each, scale=scale) for each in maps]
    return ViewData((*on_one_scale, cells), cells, caption, tuple(notes), summary=summary)


def _correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if a.std() and b.std() else None
