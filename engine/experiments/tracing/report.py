"""The exact effects as a map, beside the estimate."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import islice
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table, TokenMap, ViewData
from kattr.engine.analysis.headlines import how_sure, percent
from kattr.engine.analysis.intervals import Interval, is_doubtful, is_within_noise, ratio_interval
from kattr.engine.analysis.wording import (
    DOUBTFUL,
    cell_name,
    next_strongest_cell,
    number,
    strongest_cells,
    within_noise,
)
from kattr.engine.experiments.finding import Finding, notes_on
from kattr.engine.experiments.tracing.lining_up import LinedUp
from kattr.engine.experiments.tracing.spec import Tracing
from kattr.engine.records.places import HEADS, SITES
from kattr.engine.records.space import head_name
from kattr.prompts.display import counted

_REMEDY = "It needs more prompts, or ones whose answer the model knows."
_HEADS_NAMED = 6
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
    lined = LinedUp.of(spec, findings)
    prompts = lined.prompts
    clean, baseline = lined.runs
    notes = [*notes_on(findings), *(lined.pooling.notes if lined.pooling else ())]
    caption = (
        f"n = {counted(len(prompts), 'prompt')} · by {lined.by} · "
        f"the objective is {number(baseline.mean())} on the baselines and {number(clean.mean())} on the prompts"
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

    gains = lined.stacked(lambda each: each.gains)
    found = ratio_interval(gains.reshape(len(prompts), -1), wholes, spec.seed)
    exact = found.value.reshape(gains.shape[1:])
    doubtful = is_doubtful(gains, wholes)
    by_head = spec.site == HEADS
    cells_named = _strongest_heads if by_head else strongest_cells if is_noise else next_strongest_cell
    reading = f"{meaning} {cells_named(lined.labels, exact, doubtful)}".strip()
    title = f"Exact patching: {SITES[spec.site]}"
    maps = [TokenMap("map", title, measure, lined.labels, exact, reading, doubtful=doubtful, by_head=by_head)]
    columns: dict[str, Any] = {**maps[0].table().columns, f"{prefix}low": found.low, f"{prefix}high": found.high}
    shares = ["effect", "low", "high"]

    correlation = None
    if all(each.scores for each in prompts.values()):
        scores = lined.stacked(lambda each: each.scores)
        estimate = scores.sum(0) / wholes.sum()
        correlation = _correlation(exact, estimate)
        if correlation is not None:
            estimated += f" It correlates with exact patching at {correlation:.3f}."
        grid = TokenMap("estimate", "Estimate from the scores", measure, lined.labels, estimate, estimated)
        maps.append(replace(grid, doubtful=is_doubtful(scores, wholes)))
        columns[f"{prefix}estimate"] = estimate.ravel()
        shares.append("estimate")
    elif spec.is_estimated:
        notes.append("Some prompts could not be scored, so there is no estimate.")

    cells = Table("cells", "Cells", columns, "With the 95% interval over prompts.", _FORMATS)
    rows = cells
    if by_head:
        order = np.argsort(-np.abs(exact), axis=None, kind="stable")
        cells = replace(cells, title="Heads", columns={name: column[order] for name, column in columns.items()})
    if is_noise:  # Programs still find the shares' keys, but with no values.
        rows = replace(rows, columns=columns | dict.fromkeys(shares, [None] * exact.size))
    summary: dict[str, Any] = {"site": spec.site, "clean": float(clean.mean()), "corrupted": float(baseline.mean())}
    summary |= {"pooled_by": lined.by, "correlation": correlation}
    scale = max(each.top for each in maps)
    on_one_scale = [replace(each, scale=scale) for each in maps]
    sample = counted(len(prompts), "prompt")
    headline = (_no_gap(sample), _REMEDY) if is_noise else _headline(spec, maps[0], found, sample)
    return ViewData((*on_one_scale, cells), rows, caption, tuple(notes), summary=summary, headline=headline)


def _no_gap(sample: str) -> str:
    return f"The trace cannot tell: the gap between the prompts and their baselines is within noise of 0 ({sample})."


def _headline(spec: Tracing, grid: TokenMap, found: Interval, sample: str) -> tuple[str, ...]:
    if not grid.values.any():
        return (f"No patch of the {SITES[spec.site]} restores any of the gap ({sample}).",)
    layer, position = grid.strongest
    effect, low, high = (each.reshape(grid.values.shape)[layer, position] for each in astuple(found))
    strongest = f"patch of the {SITES[spec.site]}, in {cell_name(grid.labels, layer, position)}"
    if grid.by_head:
        strongest = f"head, {head_name(layer, position)}"
    answer = (
        f"The strongest {strongest}, restores {percent(effect)} of the gap ({how_sure(sample, low, high, percent)})."
    )
    if grid.is_doubtful(layer, position):
        return answer, f"That is {DOUBTFUL}."
    if effect < 0:
        return answer, "It is below 0, so that patch widens the gap."
    if layer == 0 and spec.site in ("mlp", "stream"):
        return answer, "A patch in layer 0 may do little more than put a changed token back."
    return (answer,)


def _strongest_heads(_labels: Sequence[str], values: np.ndarray, doubtful: np.ndarray) -> str:
    """Names the heads that are largest in size, among those that the prompts agree on."""
    sizes = np.where(doubtful, 0, np.abs(values))
    largest = zip(*np.unravel_index(np.argsort(-sizes, axis=None, kind="stable"), sizes.shape), strict=True)
    named = [f"{head_name(*at)} ({number(values[at])})" for at in islice(largest, _HEADS_NAMED) if sizes[at]]
    return f"Largest: {', '.join(named)}." if named else ""


def _correlation(a: np.ndarray, b: np.ndarray) -> float | None:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if a.std() and b.std() else None
