"""How the answer's probability falls as more and more of the top neurons are removed."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments.effects import change, effect
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.removal import curve_chart
from kattr.prompts.display import counted

_ORDERS = {"top": "top neurons", "activation": "most active", "random": "random"}


def report(spec: Faithfulness, findings: Sequence[Finding]) -> ViewData:
    found = required(RemovalCurves, findings)
    means = {order: np.mean([curve for each in found for curve in getattr(each, order)], 0) for order in _ORDERS}
    ends = {order: effect([curve[0]], [curve[-1]]) for order, curve in means.items()}
    reading = (
        f"Removing each prompt's top {spec.top} changes the probability by {change(ends['top'])}; "
        f"the most active {change(ends['activation'])}, random ones {change(ends['random'])}."
    )
    chart = curve_chart(spec, {_ORDERS[order]: curve for order, curve in means.items()}, reading)
    points = [{"k": k} | {order: float(means[order][at]) for order in _ORDERS} for at, k in enumerate(spec.sizes)]
    summary = {"effect": ends.pop("top"), "controls": ends, "curve": points}
    caption = counted(sum(len(each.top) for each in found), "prompt")
    return ViewData((chart,), chart.table(), caption, notes_on(findings), summary=summary)
