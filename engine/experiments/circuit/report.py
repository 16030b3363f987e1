"""How much of the behaviour a circuit keeps alone, and how much is left without it, as it grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, TokenMap, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.intervals import INTERVAL, ratio_interval
from kattr.engine.analysis.wording import number, strongest_cells
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.prompts.display import counted

_FAITHFUL = 0.8
_MEASURES = {"faithfulness": "alone", "completeness": "without", "random": "random"}
_LEGEND = {"faithfulness": "alone (faithfulness)", "completeness": "all but them (completeness)", "random": "random"}


def report(spec: Circuit, findings: Sequence[Finding]) -> ViewData:
    judged = list({each.k: each for each in required(Judged, findings)}.values())
    [ranked] = required(Ranked, findings)
    empty = np.array(ranked.empty)
    gaps = np.array(ranked.whole) - empty
    if not gaps.sum():
        raise NothingToShow("The margin is the same with all neurons and with none, so no circuit can be judged.")
    shares = {
        name: ratio_interval(np.array([getattr(each, kept) for each in judged]).T - empty[:, None], gaps, spec.seed)
        for name, kept in _MEASURES.items()
    }
    curve = [
        {"k": each.k} | {name: float(share.value[place]) for name, share in shares.items()}
        for place, each in enumerate(judged)
    ]
    series = tuple(Series.of(_LEGEND[n], s.value, s.low, s.high, reference=n == "random") for n, s in shares.items())
    interval = f"{INTERVAL} over pairs" if np.isfinite(series[0].low).any() else ""
    sizes = tuple(each.k for each in judged)
    y_label = "share of the margin"
    chart = Chart("curve", "Circuit", "neurons", y_label, sizes, series, _reading(curve), "line", interval, log_x=True)

    neurons = [
        {"layer": layer, "position": at, "index": index, "score": score} for layer, at, index, score in ranked.nodes
    ]
    rows = [
        {"layer": layer, "index": index, "label": ranked.labels[at], "score": score, "position": at}
        for layer, at, index, score in ranked.nodes
    ]
    formats = {"label": ColumnFormat("token"), "score": ColumnFormat("mean score", "bar")}
    listed = Table.of_rows("neurons", "Its neurons, strongest first", rows, "", formats)
    cells = np.array(ranked.cells)
    reading = strongest_cells(ranked.labels, cells)
    grid = TokenMap("map", "Score by layer and token", "score", ranked.labels, cells, reading, None, listed)

    margins = {"all": float(np.mean(ranked.whole)), "none": float(empty.mean())}
    summary: dict[str, Any] = {"curve": curve, "neurons": neurons, "margin": margins, "pooled_by": ranked.pooled_by}
    summary |= {"training_pairs": ranked.pairs, "test_pairs": len(gaps)}
    caption = (
        f"found on {counted(ranked.pairs, 'pair')}, judged on n = {len(gaps):,} · "
        f"margin {number(margins['none'])} → {number(margins['all'])}"
    )
    table = Table.of_rows("curve", "Circuit", curve)
    return ViewData((chart, listed, grid), table, caption, notes_on(findings), summary=summary)


def _reading(curve: Sequence[dict[str, float]]) -> str:
    point = next((each for each in curve if each["faithfulness"] >= _FAITHFUL), curve[-1])
    return (
        f"With the top {point['k']:,} alone, {point['faithfulness']:.0%} of the margin stays (random: "
        f"{point['random']:.0%}). With all but them, {point['completeness']:.0%} does."
    )
