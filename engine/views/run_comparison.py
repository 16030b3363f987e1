"""Two runs side by side: their settings, their layer profiles and, where they compare, their neurons."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.data import ColumnFormat, Panel, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL, named
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import listed
from kattr.engine.views import models
from kattr.engine.views.layers import STATISTICS
from kattr.engine.views.models.profiles import NamedSets, profile_chart
from kattr.engine.views.overlap import by_chance, overlap_curve, shared_of
from kattr.prompts.display import counted
from kattr.prompts.items import Item

_CURVES = 5


@dataclass(frozen=True)
class ComparedRun:
    key: str  # its name in JSON and CSV
    label: str
    model: str  # its identity
    scores: ModelScores
    settings: Mapping[str, str]
    set_names: tuple[str, ...]
    items: Sequence[Item]  # scored or not
    sets: Sequence[ScoredSet]  # those with something scored

    @cached_property
    def prompts(self) -> set[tuple[str, ...]]:
        return {_text(item) for item in self.items}


@dataclass(frozen=True)
class RunComparison:
    panels: tuple[Panel, ...]
    notes: tuple[str, ...]
    headline: tuple[str, ...]


def compare(a: ComparedRun, b: ComparedRun, parameters: Parameters) -> RunComparison:
    differences = _differences(a, b)
    panels: list[Panel] = [differences]
    what_differs = _what_differs(differences)
    if unscored := [side.label for side in (a, b) if not side.sets]:
        nothing = f"{unscored[0]} has no scores to compare."
        return RunComparison(tuple(panels), (nothing,), (nothing, what_differs))
    pairs = _matched(a.sets, b.sets)
    # A set that only one run has would show up as an effect of the settings.
    unmatched = [each.name for each in (*a.sets, *b.sets) if not any(each in pair for pair in pairs)]
    notes: tuple[str, ...] = (f"Left out, since only one run has them: {listed(unmatched)}.",) if unmatched else ()
    pairs, left_out = _without_unfair_prompts(pairs, a, b, parameters.known_only)
    notes += left_out
    if not pairs:
        nothing = "No prompts are left to compare."
        return RunComparison(tuple(panels), (*notes, nothing), (nothing, what_differs))
    a, b = (replace(side, sets=sets) for side, sets in zip((a, b), zip(*pairs, strict=True), strict=True))
    as_models = _as_models(a, b, parameters) if a.model != b.model else None
    if as_models:
        panels += [each for each in reversed(as_models.panels) if isinstance(each, Table)]
    profiled = [NamedSets(side.key, side.label, side.sets) for side in (a, b)]
    panels += [profile_chart(profiled, name, parameters) for name in STATISTICS]
    if a.scores.family != b.scores.family:
        unrelated = "The models are not known to be versions of one, so their neurons are not comparable."
        answer = as_models.headline[0] if as_models else "The runs have different models, and no prompt in common."
        return RunComparison(tuple(panels), (*notes, unrelated), (answer, "Their neurons are not comparable."))
    curves = [(_pair_name(x, y), x.levels(parameters), y.levels(parameters)) for x, y in pairs]
    rows = []
    compared = []
    for (name, in_a, in_b), pair in zip(curves, pairs, strict=True):
        if (floor := max(in_a.floor, in_b.floor)) > parameters.t:
            notes = (*notes, f"{name} kept only its top neurons, which are exact from t = {floor:.2g}.")
            continue
        counts = overlap.by_layer(in_a, in_b, parameters.t).summed()
        compared.append((pair, counts))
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
    return RunComparison(tuple(panels), notes, (_shared_neurons(a, b, compared), what_differs))


def _shared_neurons(
    a: ComparedRun, b: ComparedRun, compared: Sequence[tuple[tuple[ScoredSet, ScoredSet], overlap.Overlap]]
) -> str:
    """Says how many neurons the runs share, from the counts of each pair of their sets."""
    if not compared:
        return "The runs kept too few neurons to be compared at this threshold."
    pairs, counts = zip(*compared, strict=True)
    total = overlap.Overlap(*(np.sum(column) for column in zip(*map(astuple, counts), strict=True)))
    in_a, in_b = (sum(len(each.prompts) for each in side) for side in zip(*pairs, strict=True))
    sample = f"{in_a:,} and {in_b:,} prompts"
    if not (total.size_a and total.size_b):
        return f"{(b if total.size_a else a).key.capitalize()} has no neuron {AT_THESE_THRESHOLDS} ({sample})."
    where = f"in {named(_pair_name(*pairs[0]))}" if len(pairs) == 1 else f"summed over {len(pairs):,} sets"
    return (
        f"{a.key.capitalize()} and {b.key} share {shared_of(total)}, {where} "
        f"({by_chance(total)}; {sample}, {NO_INTERVAL})."
    )


def _what_differs(differences: Table) -> str:
    return f"What differs: {listed(differences.columns['setting'])}." if len(differences) else differences.reading


def _differences(a: ComparedRun, b: ComparedRun) -> Table:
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


def _as_models(a: ComparedRun, b: ComparedRun, parameters: Parameters) -> ViewData | None:
    """The Models view, if the runs have prompts in common."""
    with suppress(NothingToShow):
        return models.compare([replace(side.scores, sets=tuple(side.sets)) for side in (a, b)], parameters)
    return None


def _without_unfair_prompts(
    pairs: Sequence[tuple[ScoredSet, ScoredSet]], a: ComparedRun, b: ComparedRun, known_only: bool
) -> tuple[list[tuple[ScoredSet, ScoredSet]], tuple[str, ...]]:
    """Drops from both runs each prompt that one has not scored, and with `known_only` each that `b` gets wrong."""
    in_a, in_b = ({_text(each.item): each for scored in side.sets for each in scored.prompts} for side in (a, b))
    unscored = (a.prompts - in_a.keys()) | (b.prompts - in_b.keys())
    wrong = {text for text, each in (in_a | in_b).items() if known_only and not each.known} - unscored
    left_out = unscored | wrong

    def narrowed(scored: ScoredSet) -> ScoredSet:
        return scored.part(scored.name, [each for each in scored.prompts if _text(each.item) not in left_out])

    notes = []
    if unscored:
        notes.append(f"Left out {counted(len(unscored), 'prompt')} that a run has not scored.")
    if known_only:
        notes.append(f"Left out {counted(len(wrong), 'prompt')} with a wrong answer, as {b.label} decides.")
    kept = [(narrowed(x), narrowed(y)) for x, y in pairs]
    return [(x, y) for x, y in kept if x.prompts and y.prompts], tuple(notes)


def _text(item: Item) -> tuple[str, ...]:
    """Several forms belong to the question, while a pair's answer has the same scores whatever its foil."""
    return item.prompt, item.target, *item.aliases, "", *item.foils


def _matched(a: Sequence[ScoredSet], b: Sequence[ScoredSet]) -> list[tuple[ScoredSet, ScoredSet]]:
    """Pairs the sets by name. The rest are paired in order, since a reworded set may have another name."""
    named = [(x, y) for x in a for y in b if x.name == y.name]
    taken = {x.name for x, _ in named}
    return [*named, *zip((x for x in a if x.name not in taken), (y for y in b if y.name not in taken), strict=False)]


def _pair_name(a: ScoredSet, b: ScoredSet) -> str:
    return a.name if a.name == b.name else f"{a.name} × {b.name}"
