"""The graph, and how much of the behaviour the model keeps with only its edges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Graph, Panel, Table, ViewData
from kattr.engine.analysis.headlines import how_sure, percent
from kattr.engine.analysis.paths import connected
from kattr.engine.analysis.wording import number, within_noise
from kattr.engine.experiments.account import in_a_row
from kattr.engine.experiments.curves import FAITHFUL, Curves
from kattr.engine.experiments.finding import Finding, notes_on, required
from kattr.engine.experiments.graph.spec import Found, Graphing, Judged
from kattr.engine.records.graphs import Edge
from kattr.engine.records.space import neuron_name
from kattr.prompts.display import counted

_GAP = "the gap between the prompts and their baselines"
_LEGEND = {"faithfulness": "largest edges", "random": "random edges"}
_SCORE = ColumnFormat("score", "bar")
_EDGE_FORMATS = {"score": _SCORE, "error": ColumnFormat("standard error"), "connected": ColumnFormat("on a path")}


def report(spec: Graphing, findings: Sequence[Finding]) -> ViewData:
    [found] = required(Found, findings)
    judged = required(Judged, findings)
    whole, empty = (np.concatenate([getattr(each, name) for each in judged]) for name in ("whole", "empty"))
    kept = np.hstack([each.kept for each in judged])
    at_random = np.hstack([each.random for each in judged])
    curves = Curves.of(
        spec.sizes_among(found.among), whole, empty, {"faithfulness": kept, "random": at_random}, spec.seed
    )
    notes = notes_on(findings)
    if curves.is_noise:
        reading = within_noise(_GAP.capitalize(), curves.gaps)
        chart = curves.chart("Faithfulness", "edges", _LEGEND, "gain", reading)
        notes += (reading,)
    else:
        chart = curves.chart("Faithfulness", "edges", _LEGEND, "share of the gap", f"The share of {_GAP} that is kept.")

    curve = []
    for at, k in enumerate(curves.sizes):
        shares = {name: None if curves.is_noise else float(each.value[at]) for name, each in curves.drawn.items()}
        values = {"value": float(kept[at].mean()), "random_value": float(at_random[at].mean())}
        counts = {"connected": len(connected(found.edges[:k])), "random_connected": judged[0].random_on_paths[at]}
        curve.append({"k": k, **shares, **values, **counts})
    if idle := [row["k"] for row in curve if not row["random_connected"]]:
        sizes = in_a_row([f"{k:,}" for k in idle])
        notes = (f"At k = {sizes}, no random edges join the input to the answer, so they cannot keep anything.", *notes)
    on_paths = connected(found.edges)
    edges = _edges(found.edges, set(on_paths))
    panels: list[Panel] = [_graph(found, on_paths), chart, edges]
    if found.neurons:
        panels.append(_neurons(found))
    summary: dict[str, Any] = {"edges": edges.records(), "curve": curve, "all_edges": found.among}
    summary |= {"clean": float(whole.mean()), "corrupted": float(empty.mean())}
    summary |= {"training_pairs": found.pairs, "test_pairs": len(whole)}
    caption = (
        f"found on {counted(found.pairs, 'pair')}, judged on n = {len(whole):,} · "
        f"the objective is {number(empty.mean())} with no edge and {number(whole.mean())} with all"
    )
    return ViewData(tuple(panels), edges, caption, notes, summary=summary, headline=_headline(found, curves))


def _graph(found: Found, on_paths: Sequence[Edge]) -> Graph:
    words = {neuron_name(each.neuron): " ".join(each.promotes) for each in found.neurons}
    reading = f"{len(on_paths):,} of the {len(found.edges):,} largest edges lie on a path from the input to the answer."
    wanted = set(on_paths)
    example = found.example.only([place for place, edge in enumerate(found.edges) if edge in wanted])
    return Graph("graph", "Strongest paths", tuple(on_paths), words, reading, example)


def _edges(edges: Sequence[Edge], on_paths: set[Edge]) -> Table:
    columns: dict[str, Any] = {name: [getattr(each, name) for each in edges] for name in Edge.__struct_fields__}
    columns["connected"] = [each in on_paths for each in edges]
    return Table("edges", "Edges, largest first", columns, "A positive score helps the answer.", _EDGE_FORMATS)


def _neurons(found: Found) -> Table:
    rows = [
        {"layer": each.neuron[0], "index": each.neuron[1], "score": each.score, "promotes": " ".join(each.promotes)}
        for each in found.neurons
    ]
    return Table.of_rows("neurons", "The neurons that are nodes", rows, "", {"score": _SCORE})


def _headline(found: Found, curves: Curves) -> tuple[str, ...]:
    """Speaks of the smallest faithful graph, or else of the largest that was tried."""
    pairs = len(curves.gaps)
    sample = (
        f"{counted(pairs, 'pair')} that it was found on" if found.is_judged_on_same else counted(pairs, "test pair")
    )
    if curves.is_noise:
        return (f"No graph can be judged: {_GAP} is within noise of 0 ({sample}).",)
    faithful = curves.smallest_faithful
    at = len(curves.sizes) - 1 if faithful is None else faithful
    kept = curves.drawn["faithfulness"]
    answer = (
        f"With {curves.sizes[at]:,} of its {found.among:,} edges, the model keeps {percent(kept.value[at])} of {_GAP} "
        f"({how_sure(sample, kept.low[at], kept.high[at], percent)})."
    )
    if curves.gaps.mean() < 0:
        return answer, "But the baselines do better than the prompts, so that gap is a loss."
    control = f"Random edges keep {percent(curves.drawn['random'].value[at])}"
    return answer, f"{control}; no size tried keeps {FAITHFUL:.0%}." if faithful is None else f"{control}."
