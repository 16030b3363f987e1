"""How much of the behaviour a circuit keeps alone, and how much is left without it, as it grows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, TokenMap, ViewData
from kattr.engine.analysis.headlines import how_sure, percent
from kattr.engine.analysis.intervals import INTERVAL, Interval, is_within_noise, mean_interval, ratio_interval
from kattr.engine.analysis.wording import number, strongest_cells, within_noise
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.prompts.display import counted

_FAITHFUL = 0.8
_MEASURES = {"faithfulness": "alone", "completeness": "without", "random": "random"}
_LEGEND = {"faithfulness": "alone (faithfulness)", "completeness": "all but them (completeness)", "random": "random"}
_GAIN_LEGEND = {"faithfulness": "alone", "completeness": "all but them", "random": "random"}


def report(spec: Circuit, findings: Sequence[Finding]) -> ViewData:
    judged = list({each.k: each for each in required(Judged, findings)}.values())
    [ranked] = required(Ranked, findings)
    whole = np.array(ranked.whole)
    empty = np.array(ranked.empty)
    gaps = whole - empty
    sizes = tuple(each.k for each in judged)
    # Each is [pairs, sizes]: how far the margin is above that with no neuron.
    gains = {
        name: np.array([getattr(each, kept) for each in judged]).T - empty[:, None] for name, kept in _MEASURES.items()
    }
    notes = notes_on(findings)
    sample = counted(len(gaps), "test pair")
    curve: list[dict[str, Any]]
    headline: tuple[str, ...]
    is_noise = is_within_noise(whole, empty)
    if is_noise:
        reading = within_noise("What all neurons add to the margin", gaps)
        drawn = {name: mean_interval(own, spec.seed) for name, own in gains.items()}
        curve = [
            {"k": k} | dict.fromkeys(_MEASURES) | {f"gain_{_MEASURES[n]}": float(drawn[n].value[at]) for n in drawn}
            for at, k in enumerate(sizes)
        ]
        chart = _chart(sizes, drawn, _GAIN_LEGEND, "margin gained", reading)
        notes += (reading,)
        headline = (f"No circuit can be judged: what all neurons add to the margin is within noise of 0 ({sample}).",)
    else:
        drawn = {name: ratio_interval(own, gaps, spec.seed) for name, own in gains.items()}
        curve = [{"k": k} | {name: float(drawn[name].value[at]) for name in drawn} for at, k in enumerate(sizes)]
        chart = _chart(sizes, drawn, _LEGEND, "share of the margin", "A share of what all neurons add to the margin.")
        headline = _headline(sizes, drawn, sample, float(gaps.mean()))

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
    doubtful = None if ranked.doubtful is None else np.reshape(ranked.doubtful, cells.shape)
    reading = strongest_cells(ranked.labels, cells, doubtful)
    grid = TokenMap(
        "map", "Score by layer and token", "score", ranked.labels, cells, reading, None, listed, doubtful=doubtful
    )

    margins = {"all": float(np.mean(ranked.whole)), "none": float(empty.mean())}
    summary: dict[str, Any] = {"curve": curve, "neurons": neurons, "margin": margins, "pooled_by": ranked.pooled_by}
    summary |= {"training_pairs": ranked.pairs, "test_pairs": len(gaps)}
    caption = (
        f"found on {counted(ranked.pairs, 'pair')}, judged on n = {len(gaps):,} · "
        f"by {ranked.pooled_by} · margin {number(margins['none'])} with no neuron and {number(margins['all'])} with all"
    )
    if is_noise:
        caption += ", within noise"
    table = Table.of_rows("curve", "Circuit", curve)
    return ViewData((chart, listed, grid), table, caption, notes, summary=summary, headline=headline)


def _chart(
    sizes: tuple[int, ...], curves: Mapping[str, Interval], legend: Mapping[str, str], y_label: str, reading: str
) -> Chart:
    series = tuple(
        Series.of(legend[name], each.value, each.low, each.high, reference=name == "random")
        for name, each in curves.items()
    )
    interval = f"{INTERVAL} over pairs" if np.isfinite(series[0].low).any() else ""
    return Chart("curve", "Circuit", "neurons", y_label, sizes, series, reading, "line", interval, log_x=True)


def _headline(sizes: Sequence[int], shares: Mapping[str, Interval], sample: str, gap: float) -> tuple[str, str]:
    """Speaks of the smallest faithful circuit, or else of the largest that was tried."""
    alone = shares["faithfulness"]
    faithful = np.flatnonzero(alone.value >= _FAITHFUL)
    at = int(faithful[0]) if len(faithful) else len(sizes) - 1
    answer = (
        f"A circuit of {counted(sizes[at], 'neuron')} keeps {percent(alone.value[at])} of what all neurons add to the "
        f"margin ({how_sure(sample, alone.low[at], alone.high[at], percent)})."
    )
    if gap < 0:
        return answer, "But all neurons together lower the margin, so this is a share of a loss."
    random, without = (percent(shares[name].value[at]) for name in ("random", "completeness"))
    controls = f"Random ones keep {random}, and all but the circuit {without}"
    return answer, f"{controls}." if len(faithful) else f"{controls}; no size tried keeps {_FAITHFUL:.0%}."
