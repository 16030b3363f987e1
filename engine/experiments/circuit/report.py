"""How much of the behaviour a circuit keeps alone, and how much is left without it, as it grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table, TokenMap, ViewData
from kattr.engine.analysis.headlines import how_sure, percent
from kattr.engine.analysis.wording import number, strongest_cells, within_noise
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.curves import FAITHFUL, Curves
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.prompts.display import counted

_MEASURES = {"faithfulness": "alone", "completeness": "without", "random": "random"}
_LEGEND = {"faithfulness": "alone (faithfulness)", "completeness": "all but them (completeness)", "random": "random"}
_GAIN_LEGEND = {"faithfulness": "alone", "completeness": "all but them", "random": "random"}


def report(spec: Circuit, findings: Sequence[Finding]) -> ViewData:
    judged = list({each.k: each for each in required(Judged, findings)}.values())
    [ranked] = required(Ranked, findings)
    empty = np.array(ranked.empty)
    values = {name: np.array([getattr(each, kept) for each in judged]) for name, kept in _MEASURES.items()}
    curves = Curves.of([each.k for each in judged], np.array(ranked.whole), empty, values, spec.seed)
    gaps = curves.gaps
    notes = notes_on(findings)
    sample = counted(len(gaps), "test pair")
    curve: list[dict[str, Any]] = [{"k": k} | dict.fromkeys(_MEASURES) for k in curves.sizes]
    for name, drawn in curves.drawn.items():
        for row, value in zip(curve, drawn.value.tolist(), strict=True):
            row[f"gain_{_MEASURES[name]}" if curves.is_noise else name] = value
    headline: tuple[str, ...]
    if curves.is_noise:
        reading = within_noise("What all neurons add to the margin", gaps)
        chart = curves.chart("Circuit", "neurons", _GAIN_LEGEND, "margin gained", reading)
        notes += (reading,)
        headline = (f"No circuit can be judged: what all neurons add to the margin is within noise of 0 ({sample}).",)
    else:
        reading = "A share of what all neurons add to the margin."
        chart = curves.chart("Circuit", "neurons", _LEGEND, "share of the margin", reading)
        headline = _headline(curves, sample)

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
    if curves.is_noise:
        caption += ", within noise"
    table = Table.of_rows("curve", "Circuit", curve)
    return ViewData((chart, listed, grid), table, caption, notes, summary=summary, headline=headline)


def _headline(curves: Curves, sample: str) -> tuple[str, str]:
    """Speaks of the smallest faithful circuit, or else of the largest that was tried."""
    sizes = curves.sizes
    alone = curves.drawn["faithfulness"]
    faithful = curves.smallest_faithful
    at = len(sizes) - 1 if faithful is None else faithful
    answer = (
        f"A circuit of {counted(sizes[at], 'neuron')} keeps {percent(alone.value[at])} of what all neurons add to the "
        f"margin ({how_sure(sample, alone.low[at], alone.high[at], percent)})."
    )
    if curves.gaps.mean() < 0:
        return answer, "But all neurons together lower the margin, so this is a share of a loss."
    random, without = (percent(curves.drawn[name].value[at]) for name in ("random", "completeness"))
    controls = f"Random ones keep {random}, and all but the circuit {without}"
    return answer, f"{controls}; no size tried keeps {FAITHFUL:.0%}." if faithful is None else f"{controls}."
