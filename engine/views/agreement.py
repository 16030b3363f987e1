"""Figure 10: the good form against the bad one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.analysis.pairs import EXAMPLES, INTERVAL, Interval, Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import number, score_label
from kattr.engine.views.view import View

_CONSTRUCTIONS_CHARTED = 8


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    pairs = paired(sets, parameters)
    good, bad, gap = (pairs.mean(values) for values in (pairs.good, pairs.bad, pairs.good - pairs.bad))
    layers = tuple(range(len(gap.value)))
    label = f"max {score_label(parameters)}"
    accuracy = float(pairs.right.mean())
    forms = Chart(
        "forms",
        "Good and bad form by layer",
        "layer",
        label,
        layers,
        (_series("good", good), _series("bad", bad)),
        f"Good outscores bad in {(gap.value > 0).sum()} of {len(layers)} layers. "
        f"The model prefers the good form in {accuracy:.0%} of pairs.",
        interval=INTERVAL,
    )
    difference = Chart(
        "difference",
        "Good minus bad",
        "layer",
        f"difference in {label}",
        layers,
        (_series("good − bad", gap),),
        f"Largest in layer {gap.value.argmax()} ({number(gap.value.max())}). "
        f"The interval is above 0 in {(gap.low > 0).sum()} of {len(layers)} layers.",
        interval=INTERVAL,
    )
    columns: dict[str, Any] = {"layer": layers, "good": good.value, "bad": bad.value, "difference": gap.value}
    counts: dict[str, Any] = {"n": [len(pairs)] * len(layers), "accuracy": [accuracy] * len(layers)}
    rows = Table("rows", "Good and bad form by layer", columns | {"low": gap.low, "high": gap.high} | counts)
    return ViewData((forms, difference, _accuracy(pairs)), rows, pairs.caption, pairs.notes)


def _series(name: str, estimate: Interval) -> Series:
    return Series.of(name, estimate.value, estimate.low, estimate.high)


def _accuracy(pairs: Pairs) -> Chart:
    right = pairs.right[:, 0]
    names = np.array([each.item.construction for each in pairs.prompts], object)
    named = [name for name in dict.fromkeys(names) if name]
    groups = [("all", right), *((name, right[names == name]) for name in named if len(named) <= _CONSTRUCTIONS_CHARTED)]
    overall = pairs.mean(pairs.right)
    interval = "" if np.isnan(overall.low[0]) else f" (95% interval {overall.low[0]:.0%} to {overall.high[0]:.0%})"
    return Chart(
        "accuracy",
        "The model's accuracy",
        "construction",
        "share with the good form likelier",
        tuple(f"{name} (n={len(values)})" for name, values in groups),
        (Series.of("accuracy", (values.mean() for _, values in groups)),),
        f"Right on {right.sum():,.0f} of {len(right):,} pairs{interval}; chance is 50%.",
        "bar",
    )


VIEW = View(
    "agreement",
    "Where does the right verb form win?",
    compute,
    EXAMPLES,
    uses=("per_probability", "unequal"),
    needs_both_forms=True,
)
