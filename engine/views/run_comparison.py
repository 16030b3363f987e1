"""Two runs side by side: their settings, their layer profiles and, where they compare, their neurons."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kattr.engine.analysis import overlap
from kattr.engine.analysis.data import ColumnFormat, Panel, Table
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.wording import listed
from kattr.engine.views import models
from kattr.engine.views.layers import STATISTICS
from kattr.engine.views.models.profiles import NamedSets, profile_chart
from kattr.engine.views.overlap import overlap_curve
from kattr.prompts.display import counted

_CURVES = 5


@dataclass(frozen=True)
class ComparedRun:
    key: str  # its name in JSON and CSV
    label: str
    model: str  # its identity
    scores: ModelScores
    settings: Mapping[str, str]
    set_names: tuple[str, ...]
    prompts: frozenset[tuple[str, str]]  # with their targets
    sets: Sequence[ScoredSet]  # those with something scored


@dataclass(frozen=True)
class RunComparison:
    panels: tuple[Panel, ...]
    notes: tuple[str, ...]


def compare(a: ComparedRun, b: ComparedRun, parameters: Parameters) -> RunComparison:
    panels: list[Panel] = [_differences(a, b)]
    if unscored := [side.label for side in (a, b) if not side.sets]:
        return RunComparison(tuple(panels), (f"{unscored[0]} has no scores to compare.",))
    pairs = _matched(a.sets, b.sets)
    # A set that only one run has would show up as an effect of the settings.
    unmatched = [each.name for each in (*a.sets, *b.sets) if not any(each in pair for pair in pairs)]
    notes: tuple[str, ...] = (f"Left out, since only one run has them: {listed(unmatched)}.",) if unmatched else ()
    pairs, left_out = _without_unfair_prompts(pairs, a, b, parameters.known_only)
    notes += left_out
    if not pairs:
        return RunComparison(tuple(panels), (*notes, "No prompts are left to compare."))
    a, b = (replace(side, sets=sets) for side, sets in zip((a, b), zip(*pairs, strict=True), strict=True))
    if a.model != b.model:
        panels += _as_models(a, b, parameters)
    profiled = [NamedSets(side.key, side.label, side.sets) for side in (a, b)]
    panels += [profile_chart(profiled, name, parameters) for name in STATISTICS]
    if a.scores.family != b.scores.family:
        unrelated = "The models are not known to be versions of one, so their neurons are not comparable."
        return RunComparison(tuple(panels), (*notes, unrelated))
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


def _as_models(a: ComparedRun, b: ComparedRun, parameters: Parameters) -> list[Panel]:
    """The Models view's tables, if the runs have prompts in common."""
    with suppress(NothingToShow):
        data = models.compare([replace(side.scores, sets=tuple(side.sets)) for side in (a, b)], parameters)
        return [each for each in reversed(data.panels) if isinstance(each, Table)]
    return []


def _without_unfair_prompts(
    pairs: Sequence[tuple[ScoredSet, ScoredSet]], a: ComparedRun, b: ComparedRun, known_only: bool
) -> tuple[list[tuple[ScoredSet, ScoredSet]], tuple[str, ...]]:
    """Drops from both runs each prompt that one has not scored, and with `known_only` each that `b` gets wrong."""
    in_a, in_b = ({_text(each): each for scored in side.sets for each in scored.prompts} for side in (a, b))
    unscored = (a.prompts - in_a.keys()) | (b.prompts - in_b.keys())
    wrong = {text for text, each in (in_a | in_b).items() if known_only and not each.known} - unscored
    left_out = unscored | wrong

    def narrowed(scored: ScoredSet) -> ScoredSet:
        return scored.part(scored.name, [each for each in scored.prompts if _text(each) not in left_out])

    notes = []
    if unscored:
        notes.append(f"Left out {counted(len(unscored), 'prompt')} that a run has not scored.")
    if known_only:
        notes.append(f"Left out {counted(len(wrong), 'prompt')} with a wrong answer, as {b.label} decides.")
    kept = [(narrowed(x), narrowed(y)) for x, y in pairs]
    return [(x, y) for x, y in kept if x.prompts and y.prompts], tuple(notes)


def _text(scored: Scored) -> tuple[str, str]:
    return scored.item.prompt, scored.item.target


def _matched(a: Sequence[ScoredSet], b: Sequence[ScoredSet]) -> list[tuple[ScoredSet, ScoredSet]]:
    """Pairs the sets by name. The rest are paired in order, since a reworded set may have another name."""
    named = [(x, y) for x in a for y in b if x.name == y.name]
    taken = {x.name for x, _ in named}
    return [*named, *zip((x for x in a if x.name not in taken), (y for y in b if y.name not in taken), strict=False)]


def _pair_name(a: ScoredSet, b: ScoredSet) -> str:
    return a.name if a.name == b.name else f"{a.name} × {b.name}"
