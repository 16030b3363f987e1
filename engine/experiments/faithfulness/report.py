"""How the answer's probability falls as more and more of the top neurons are removed."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattr.engine.analysis.data import Table, ViewData
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import change_interval
from kattr.engine.experiments.effects import change, effect, whole_change
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.removal import curve_chart
from kattr.prompts.display import counted

_ORDERS = {"top": "top neurons", "activation": "most active", "random": "random"}


def report(spec: Faithfulness, findings: Sequence[Finding]) -> ViewData:
    found = required(RemovalCurves, findings)
    curves = {order: np.array([curve for each in found for curve in getattr(each, order)]) for order in _ORDERS}
    means = {order: own.mean(0) for order, own in curves.items()}
    ends = {order: effect([curve[0]], [curve[-1]]) for order, curve in means.items()}
    headline = _headline(spec, curves["top"], ends)
    reading = "Each prompt loses its own neurons, the strongest first."
    chart = curve_chart(spec, {_ORDERS[order]: own for order, own in curves.items()}, reading)
    points = [{"k": k} | {order: float(means[order][at]) for order in _ORDERS} for at, k in enumerate(spec.sizes)]
    summary = {"effect": ends.pop("top"), "controls": ends, "curve": points}
    caption = f"n = {counted(len(curves['top']), 'prompt')}"
    rows = Table(chart.key, chart.title, {chart.x_label: chart.x} | {each.name: each.y for each in chart.series})
    return ViewData((chart,), rows, caption, notes_on(findings), summary=summary, headline=headline)


def _headline(spec: Faithfulness, top: np.ndarray, ends: Mapping[str, float | None]) -> tuple[str, ...]:
    """`top` is [prompts, sizes]."""
    sample = counted(len(top), "prompt")
    if ends["top"] is None:
        return (f"The answers have no probability to remove ({sample}).",)
    low, high = change_interval(top[:, [0, -1]], spec.seed) or (None, None)
    return (
        f"Removing each prompt's top {counted(spec.top, 'neuron')} changes the probability by {change(ends['top'])} "
        f"({how_sure(sample, low, high, whole_change)}).",
        f"The most active change it by {change(ends['activation'])}, and random ones by {change(ends['random'])}.",
    )
