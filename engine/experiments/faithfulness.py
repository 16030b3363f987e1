"""How the answer's probability falls as more and more of the top neurons are removed."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Series, ViewData
from kattr.engine.experiments.findings import change, effect, notes_on, records_with
from kattr.engine.experiments.job import Experiment, Job
from kattr.prompts.display import counted
from kattr.store.findings import Record

_STEPS = 10
_ORDERS = {"top": "top neurons", "activation": "most active", "random": "random"}


def sizes(job: Job) -> list[int]:
    """How many neurons each point of the curve removes."""
    return sorted({round(step * job.top / _STEPS) for step in range(_STEPS + 1)})


def mean_fall(curve: np.ndarray) -> float | None:
    """The share of the probability that is gone, averaged along the curve."""
    found = effect([curve[0]], [curve[1:].mean()])
    return None if found is None else -found


def curve_chart(job: Job, curves: Mapping[str, np.ndarray], reading: str) -> Chart:
    series = tuple(Series.of(name, curve, reference=name == "random") for name, curve in curves.items())
    return Chart("curve", "Faithfulness", "neurons removed", "mean probability", tuple(sizes(job)), series, reading)


def report(job: Job, records: Sequence[Record]) -> ViewData:
    found = records_with("top", records)
    curves = {order: np.mean([curve for record in found for curve in record[order]], 0) for order in _ORDERS}
    ends = {order: effect([curve[0]], [curve[-1]]) for order, curve in curves.items()}
    reading = (
        f"Removing each prompt's top {job.top} changes the probability by {change(ends['top'])}; "
        f"the most active {change(ends['activation'])}, random ones {change(ends['random'])}."
    )
    chart = curve_chart(job, {_ORDERS[order]: curve for order, curve in curves.items()}, reading)
    summary = {
        "effect": ends.pop("top"),
        "controls": ends,
        "curve": [
            {"k": k} | {order: float(curve[at]) for order, curve in curves.items()} for at, k in enumerate(sizes(job))
        ],
    }
    caption = counted(sum(len(record["top"]) for record in found), "prompt")
    return ViewData((chart,), chart.table(), caption, tuple(notes_on(records)), summary=summary)


EXPERIMENT = Experiment("faithfulness", report, uses=())
