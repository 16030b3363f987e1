"""The methods side by side: how far their top neurons agree, how much those matter, and what each costs."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Matrix, Series, Table, ViewData
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.faithfulness import curve_chart, mean_fall
from kattr.engine.experiments.findings import notes_on, records_with, share
from kattr.engine.experiments.job import Experiment, Job
from kattr.prompts.display import counted
from kattr.store.findings import Record

AGREEMENT_TOP = 10


def report(job: Job, records: Sequence[Record]) -> ViewData:
    found = records_with("methods", records)
    methods = tuple(found[0]["methods"])
    tops, curves, seconds = (
        {method: [each for record in found for each in record["methods"][method][key]] for method in methods}
        for key in ("tops", "curves", "seconds")
    )
    agreement = np.array([[_agreement(tops[a], tops[b]) for b in methods] for a in methods])
    means = {method: np.mean(curves[method], 0) for method in methods}
    falls, costs = {m: mean_fall(means[m]) or 0 for m in methods}, {m: float(np.mean(seconds[m])) for m in methods}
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
    best, closest = max(methods, key=falls.__getitem__), 1 + int(agreement[0, 1:].argmax())
    cheapest, dearest = min(methods, key=costs.__getitem__), max(methods, key=costs.__getitem__)
    table = Table.of_rows(
        "methods",
        "Methods",
        rows,
        f"Agreement is with {methods[0]}'s top {AGREEMENT_TOP}. Faithfulness is the mean share of the probability "
        f"removed by up to {job.top} neurons.",
    )
    random = np.mean([curve for record in found for curve in record["random"]], 0)
    curve = curve_chart(job, means | {"random": random}, f"{best} removes most: {share(falls[best])} on average.")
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
    return ViewData(
        (curve, table, matrix, cost), table, f"n = {counted(rows[0]['n'], 'prompt')}", tuple(notes_on(records))
    )


def _agreement(a: Sequence[list[int]], b: Sequence[list[int]]) -> float:
    return float(np.mean([len(set(x) & set(y)) / len(x) for x, y in zip(a, b, strict=True)]))


EXPERIMENT = Experiment("comparison", report, uses=())
