"""Reports the methods side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Matrix, Series, Table, ViewData
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import mean_interval
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.comparison.spec import AGREEMENT_TOP, ComparedPrompts, Comparison
from kattr.engine.experiments.effects import effect, share
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.removal import curve_chart
from kattr.prompts.display import counted


def report(spec: Comparison, findings: Sequence[Finding]) -> ViewData:
    found = required(ComparedPrompts, findings)
    methods = tuple(found[0].methods)
    tried = {method: [each.methods[method] for each in found] for method in methods}
    tops = {method: [top for each in own for top in each.tops] for method, own in tried.items()}
    agreement = np.array([[_agreement(tops[a], tops[b]) for b in methods] for a in methods])
    curves = {method: np.concatenate([each.curves for each in own]) for method, own in tried.items()}
    falls = {method: _mean_fall(own.mean(0)) for method, own in curves.items()}
    costs = {method: float(np.concatenate([each.seconds for each in own]).mean()) for method, own in tried.items()}
    rows = [
        {
            "method": m,
            "agreement": agreement[0, place],
            "faithfulness": falls[m],
            "seconds": costs[m],
            "n": len(tops[m]),
        }
        for place, m in enumerate(methods)
    ]
    closest = 1 + int(agreement[0, 1:].argmax())
    cheapest = min(methods, key=costs.__getitem__)
    dearest = max(methods, key=costs.__getitem__)
    table = Table.of_rows(
        "methods",
        "Methods",
        rows,
        f"Agreement is with {methods[0]}'s top {AGREEMENT_TOP}. Faithfulness is the mean share of the probability "
        f"removed by up to {spec.top} neurons.",
        {
            "agreement": ColumnFormat("agreement", "share"),
            "faithfulness": ColumnFormat("faithfulness", "share"),
            "n": ColumnFormat("prompts"),
        },
    )
    random = np.array([curve for each in found for curve in each.random])
    curve = curve_chart(spec, curves | {"random": random}, _most_removed(falls))
    matrix = Matrix(
        "agreement",
        f"Top-{AGREEMENT_TOP} agreement",
        "share in common",
        methods,
        agreement,
        f"{methods[closest]} is closest to {methods[0]}, with {share(agreement[0, closest])} in common.",
    )
    reading = f"{dearest} takes {number(costs[dearest] / costs[cheapest])} times as long as {cheapest}."
    cost = Chart(
        "cost", "Cost", "method", "seconds per prompt", methods, (Series.of("seconds", costs.values()),), reading, "bar"
    )
    caption = f"n = {counted(rows[0]['n'], 'prompt')}"
    return ViewData((curve, table, matrix, cost), table, caption, notes_on(findings), headline=_headline(tops))


def _headline(tops: Mapping[str, Sequence[list[int]]]) -> tuple[str, ...]:
    """Names the methods that agree most and least with the first."""
    first, *others = tops
    found = {method: mean_interval(_in_common(tops[first], tops[method])[:, None]) for method in others}
    closest = max(others, key=lambda method: found[method].value[0])
    furthest = min(others, key=lambda method: found[method].value[0])
    best = found[closest]
    sure = how_sure(counted(len(tops[first]), "prompt"), best.low[0], best.high[0], share)
    answer = (
        f"The closest method to {first}, {closest}, finds {share(best.value[0])} of its top {AGREEMENT_TOP} neurons "
        f"({sure})."
    )
    if furthest == closest:
        return (answer,)
    return answer, f"The furthest, {furthest}, finds {share(found[furthest].value[0])}."


def _agreement(a: Sequence[list[int]], b: Sequence[list[int]]) -> float:
    return float(_in_common(a, b).mean())


def _in_common(a: Sequence[list[int]], b: Sequence[list[int]]) -> np.ndarray:
    """For each prompt, the share of the neurons in `a` that `b` has too."""
    return np.array([len(set(x) & set(y)) / len(x) for x, y in zip(a, b, strict=True)])


def _most_removed(falls: Mapping[str, float | None]) -> str:
    known = {method: fall for method, fall in falls.items() if fall is not None}
    if not known:
        return "The answers have no probability to remove."
    best = max(known, key=known.__getitem__)
    return f"{best} removes most: {share(known[best])} on average."


def _mean_fall(curve: np.ndarray) -> float | None:
    """Returns the share of the probability that is gone, averaged along the curve."""
    found = effect([curve[0]], [curve[1:].mean()])
    return None if found is None else -found
