"""The exact effects as a map, beside the estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table, TokenMap, ViewData
from kattr.engine.analysis.intervals import is_doubtful, is_within_noise, ratio_interval
from kattr.engine.analysis.pooling import pooling_of
from kattr.engine.analysis.wording import number, strongest_cells, within_noise
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.records.places import SITES
from kattr.prompts.display import counted

_FORMATS = {
    "label": ColumnFormat("token"),
    "effect": ColumnFormat("effect", "bar"),
    "low": ColumnFormat("from"),
    "high": ColumnFormat("to"),
    "gain": ColumnFormat("gain", "bar"),
    "gain_low": ColumnFormat("from"),
    "gain_high": ColumnFormat("to"),
    "gain_estimate": ColumnFormat("estimate"),
}


def report(spec: Tracing, findings: Sequence[Finding]) -> ViewData:
    """Reports each patch's gain as a share of the gap. If the gap is only noise, it shows the gains themselves."""
    everything = [prompt for each in required(TracedPrompts, findings) for prompt in each.traced]
    pooling = pooling_of([each.layout for each in everything], spec.pool)
    prompts = {place: everything[place] for place in pooling.slots}
    clean, baseline = np.array([(each.clean, each.baseline) for each in prompts.values()]).T
    notes = [*notes_on(findings), *pooling.notes]
    caption = (
        f"n = {counted(len(prompts), 'prompt')} · by {pooling.by} · "
        f"gap {number(baseline.mean())} → {number(clean.mean())}"
    )
    is_noise = is_within_noise(clean, baseline)
    if is_noise:
        wholes = np.ones(len(prompts))
        measure, prefix = "gain", "gain_"
        meaning = "The mean gain in F from one patch."
        estimated = "The mean sum of a cell's scores."
        caption += ", within noise"
        notes.append(within_noise("The gap between the prompts and their baselines", clean - baseline))
    else:
        wholes = clean - baseline
        measure, prefix = "effect", ""
        meaning = "The share of the gap that one patch restores."
        estimated = "The sum of a cell's scores, over the gap."

    gains = np.array([pooling.summed(place, np.array(each.gains)) for place, each in prompts.items()])
    found = ratio_interval(gains.reshape(len(prompts), -1), wholes, spec.seed)
    exact = found.value.reshape(gains.shape[1:])
    doubtful = is_doubtful(gains, wholes)
    reading = f"{meaning} {strongest_cells(pooling.labels, exact, doubtful)}"
    title = f"Exact patching: {SITES[spec.site]}"
    maps = [TokenMap("map", title, measure, pooling.labels, exact, reading, doubtful=doubtful)]
    columns: dict[str, Any] = {**maps[0].table().columns, f"{prefix}low": found.low, f"{prefix}high": found.high}
    shares = ["effect", "low", "high"]

    correlation = None
    if all(each.scores for each in prompts.values()):
        scores = np.array([pooling.summed(place, np.array(each.scores)) for place, each in prompts.items()])
        estimate = scores.sum(0) / wholes.sum()
        correlation = _correlation(exact, estimate)
        if correlation is not None:
            estimated += f" It correlates with exact patching at {correlation:.3f}."
        grid = TokenMap("estimate", "Estimate from the scores", measure, pooling.labels, estimate, estimated)
        maps.append(replace(grid, doubtful=is_doubtful(scores, wholes)))
        columns[f"{prefix}estimate"] = estimate.ravel()
        shares.append("estimate")
    elif spec.is_estimated:
        notes.append("Some prompts could not be scored, so there is no estimate.")

    cells = Table("cells", "Cells", columns, "With the 95% interval over prompts.", _FORMATS)
    rows = cells
    if is_noise:  # Programs still find the shares' keys, but with no values.
        rows = replace(cells, columns=columns | dict.fromkeys(shares, [None] * exact.size))
    summary: dict[str, Any] = {"site": spec.site, "clean": float(clean.mean()), "corrupted": float(baseline.mean())}
    summary |= {"pooled_by": pooling.by, "correlation": correlation}
    scale = max(each.top for each in maps)
    on_one_scale = [replace(each, scale=scale) for each in maps]
    return ViewData((*on_one_scale, cells), rows, caption, tuple(notes), summary=summary)


def _correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if a.std() and b.std() else None
