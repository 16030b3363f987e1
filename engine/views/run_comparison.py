"""Two runs side by side: their settings, their layer profiles and, where they compare, their neurons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet, layer_statistics
from kattr.engine.analysis.wording import listed, number, score_label
from kattr.engine.views.layers import STATISTICS
from kattr.engine.views.overlap import overlap_curve

_CURVES = 5


@dataclass(frozen=True)
class Side:
    label: str
    model: str  # its identity
    settings: Mapping[str, str]
    set_names: tuple[str, ...]
    prompts: frozenset[tuple[str, str]]  # with their targets
    sets: Sequence[ScoredSet]  # those with something scored


@dataclass(frozen=True)
class RunComparison:
    panels: tuple[Panel, ...]
    notes: tuple[str, ...]


def compare(a: Side, b: Side, parameters: Parameters) -> RunComparison:
    panels: list[Panel] = [_differences(a, b)]
    if unscored := [side.label for side in (a, b) if not side.sets]:
        return RunComparison(tuple(panels), (f"{unscored[0]} has no scores to compare.",))
    pairs = _matched(a.sets, b.sets)
    # A set that only one run has would show up as an effect of the settings.
    unmatched = [each.name for each in (*a.sets, *b.sets) if not any(each in pair for pair in pairs)]
    notes: tuple[str, ...] = (f"Left out, since only one run has them: {listed(unmatched)}.",) if unmatched else ()
    a, b = (replace(side, sets=sets) for side, sets in zip((a, b), zip(*pairs, strict=True), strict=True))
    panels += [_profile(a, b, name, parameters) for name in STATISTICS]
    if a.model != b.model:
        return RunComparison(tuple(panels), (*notes, "The models differ, so their neurons are not comparable."))
    curves = [(_pair_name(x, y), x.levels(parameters), y.levels(parameters)) for x, y in pairs]
    rows = []
    for name, in_a, in_b in curves:
        if (floor := max(in_a.floor, in_b.floor)) > parameters.t:
            notes = (*notes, f"{name} kept only its top neurons, which are exact from t = {floor:.2g}.")
            continue
        counts = overlap.by_layer(in_a, in_b, parameters.t).summed()
        sizes = {"size_a": counts.size_a, "size_b": counts.size_b, "shared": counts.shared}
        rows.append({"set": name, **sizes, "jaccard": float(counts.value("jaccard")), "chance_shared": counts.expected})
    formats = {
        "size_a": ColumnFormat(f"in {a.label}"),
        "size_b": ColumnFormat(f"in {b.label}"),
        "jaccard": ColumnFormat("Jaccard", "bar"),
        "chance_shared": ColumnFormat("by chance"),
    }
    panels.append(Table.of_rows("neurons", f"Neurons at t = {parameters.t:g}, P = {parameters.p:g}", rows, "", formats))
    panels.append(overlap_curve(f"Overlap of {a.label} and {b.label} against t", curves[:_CURVES], parameters))
    return RunComparison(tuple(panels), notes)


def _differences(a: Side, b: Side) -> Table:
    names = [name for name in {**a.settings, **b.settings} if a.settings.get(name) != b.settings.get(name)]
    rows = [{"setting": name, "a": a.settings.get(name, ""), "b": b.settings.get(name, "")} for name in names]
    if set(a.set_names) != set(b.set_names):
        own = (", ".join(name for name in x.set_names if name not in y.set_names) for x, y in ((a, b), (b, a)))
        rows.append({"setting": "own sets", **dict(zip("ab", own, strict=True))})
    if a.prompts != b.prompts:
        only = (f"{len(x.prompts - y.prompts):,} of {len(x.prompts):,} only here" for x, y in ((a, b), (b, a)))
        rows.append({"setting": "prompts", **dict(zip("ab", only, strict=True))})
    reading = "" if rows else "The settings and the prompts are the same."
    return Table.of_rows(
        "settings", "What differs", rows, reading, {"a": ColumnFormat(a.label), "b": ColumnFormat(b.label)}
    )


def _profile(a: Side, b: Side, name: str, parameters: Parameters) -> Chart:
    """Models of unequal depth are laid over one another by relative depth."""
    row = list(STATISTICS).index(name)
    profiles = [
        layer_statistics([p.target for each in side.sets for p in each.prompts], parameters)[:, row].mean(0)
        for side in (a, b)
    ]
    depths = [np.linspace(0, 1, len(profile)) for profile in profiles]
    common = max(depths, key=len)
    same_depth = len(depths[0]) == len(depths[1])
    series = tuple(
        Series.of(side.label, np.interp(common, depth, profile))
        for side, depth, profile in zip((a, b), depths, profiles, strict=True)
    )
    peaks = (
        f"{s.label} peaks in layer {p.argmax()} ({number(p.max())})" for s, p in zip((a, b), profiles, strict=True)
    )
    x = tuple(range(len(common))) if same_depth else tuple(common.tolist())
    label = "layer" if same_depth else "relative depth"
    return Chart(
        name,
        f"{STATISTICS[name]} by layer",
        label,
        f"{name} {score_label(parameters)}",
        x,
        series,
        "; ".join(peaks) + ".",
    )


def _matched(a: Sequence[ScoredSet], b: Sequence[ScoredSet]) -> list[tuple[ScoredSet, ScoredSet]]:
    """By name, and then the rest in order, as when a set was reworded under another name."""
    named = [(x, y) for x in a for y in b if x.name == y.name]
    taken = {x.name for x, _ in named}
    return [*named, *zip((x for x in a if x.name not in taken), (y for y in b if y.name not in taken), strict=False)]


def _pair_name(a: ScoredSet, b: ScoredSet) -> str:
    return a.name if a.name == b.name else f"{a.name} × {b.name}"
