"""Factual, relational and grammatical knowledge side by side: where each sits, and how dispersed it is."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.headlines import NO_INTERVAL
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL, mean_interval
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.wording import listed, number, sample_caption, score_label
from kattr.engine.views.view import View
from kattr.prompts.display import counted

EXAMPLES = (
    *(f"{subject}-en" for subject in ("france", "germany", "windows", "iphone", "brazil", "egypt")),
    "capital-word",
    "preposition-of",
    "agreement",
)
SHARED = "relational: shared"
_ORDER = ("factual", "relational", SHARED, "grammatical")
_MOST_SHARED_SAMPLES = 120
_INTERVAL = f"{INTERVAL} over prompts"
_FORMATS = {
    "n": ColumnFormat("prompts"),
    "peak": ColumnFormat("peak score", "bar"),
    "half_mass": ColumnFormat("neurons for half"),
    "probability": ColumnFormat("median p"),
    "centre_layer": ColumnFormat("centre layer"),
    "half_mass_q1": ColumnFormat("lower quartile"),
    "half_mass_q3": ColumnFormat("upper quartile"),
}


@dataclass(frozen=True)
class Spread:
    """How one prompt's positive scores are spread over the layers and the neurons."""

    share: np.ndarray  # [layers], sums to 1
    highest: np.ndarray  # [layers]
    half_mass: int  # the fewest neurons that hold half of the total
    probability: float


def spread(scores: np.ndarray, probability: float) -> Spread | None:
    mass = np.maximum(scores, 0).sum(1, dtype=float)
    if not mass.any():
        return None
    # The largest half of the neurons always hold half of the mass.
    largest = np.sort(scores, axis=None)[: -scores.size // 2 - 1 : -1]
    half_mass = int(np.searchsorted(np.maximum(largest, 0).cumsum(dtype=float), mass.sum() / 2)) + 1
    return Spread(mass / mass.sum(), scores.max(1), half_mass, probability)


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    by_set = [each.derived("spreads", lambda each=each: _spreads(each)) for each in sets]  # type: ignore[misc]
    kinds: dict[str, list[Spread]] = {kind: [] for kind in _ORDER}
    for each, spreads in zip(sets, by_set, strict=True):
        kinds[_kind_of(each)] += spreads
    kinds[SHARED] = list(filter(None, itertools.islice(_shared(sets), _MOST_SHARED_SAMPLES)))
    kinds = {kind: spreads for kind, spreads in kinds.items() if spreads}
    if not kinds:
        raise NothingToShow("No prompt has a positive score.")

    rows = Table.of_rows("rows", "Kinds", [{"kind": kind} | _row(s, parameters) for kind, s in kinds.items()])
    layers = tuple(range(sets[0].space.layers))
    label = f"max {score_label(parameters)}"
    names = tuple(f"{kind} (n={len(spreads)})" for kind, spreads in kinds.items())

    half_mass = rows.columns["half_mass"]

    def each_kind(column: str) -> str:
        return listed(f"{kind} {number(value)}" for kind, value in zip(kinds, rows.columns[column], strict=True))

    panels = (
        Chart(
            "where",
            "Where each kind sits",
            "layer",
            "share of positive score",
            layers,
            tuple(_mean_series(kind, [s.share for s in spreads]) for kind, spreads in kinds.items()),
            f"Centre layer: {each_kind('centre_layer')}.",
            interval=_INTERVAL,
        ),
        Chart(
            "half_mass",
            "Dispersion, scale-free",
            "kind",
            "neurons holding half the positive score (median)",
            names,
            (
                Series.of(
                    "more is more dispersed", half_mass, rows.columns["half_mass_q1"], rows.columns["half_mass_q3"]
                ),
            ),
            f"Most dispersed: {list(kinds)[np.argmax(half_mass)]}.",
            "bar",
            interval="quartiles",
        ),
        Chart(
            "peak",
            "The paper's measure" if parameters.per_probability else "The paper's measure, which depends on p",
            "layer",
            label,
            layers,
            tuple(_mean_series(kind, _highest(spreads, parameters)) for kind, spreads in kinds.items()),
            f"Peak: {each_kind('peak')}.",
            interval=_INTERVAL,
        ),
        Table.of_rows(
            "sets",
            "Each set",
            [{"set": each.name} | _row(s, parameters) for each, s in zip(sets, by_set, strict=True) if s],
            f"Median p: {each_kind('probability')}.",
            _FORMATS,
        ),
    )
    caption = sample_caption({kind: len(spreads) for kind, spreads in kinds.items()})
    return ViewData(panels, rows, caption, headline=_headline(rows.records()))


def _headline(rows: Sequence[dict[str, Any]]) -> tuple[str, str]:
    """Compares the most dispersed kind with the least. What two facts share is narrow by construction, so not that."""
    ranked = sorted((row for row in rows if row["kind"] != SHARED), key=lambda row: row["half_mass"])
    least = ranked[0]
    most = ranked[-1]
    opening = f"Half of a prompt's positive score lies in {number(most['half_mass'])} neurons for {most['kind']} sets"
    if len(ranked) == 1:
        sample = counted(most["n"], "prompt")
        return f"{opening} (median of {sample}, {NO_INTERVAL}).", "There is no other kind of set to compare with."
    answer = (
        f"{opening}, and in {number(least['half_mass'])} for {least['kind']} ones "
        f"(medians of {most['n']:,} and {least['n']:,} prompts, {NO_INTERVAL})."
    )
    if min(most["n"], least["n"]) < FEWEST_FOR_INTERVAL:
        verdict = "Those are too few to tell the kinds apart"
    elif most["half_mass_q1"] > least["half_mass_q3"]:
        verdict = "Their quartiles are apart"
    else:
        verdict = "Their quartiles overlap"
    return answer, f"{verdict}; the centre layers are {most['centre_layer']:.1f} and {least['centre_layer']:.1f}."


def _kind_of(scored: ScoredSet) -> str:
    """Questions ask for facts too."""
    return "factual" if scored.kind == "questions" else scored.kind


def _spreads(scored: ScoredSet) -> list[Spread]:
    return list(filter(None, (spread(scored.scores(p.target), p.target.probability) for p in scored.prompts)))


def _shared(sets: Sequence[ScoredSet]) -> Iterator[Spread | None]:
    """What two facts of one relation have in common: neuron by neuron, the lower of two prompts' scores."""
    relations: dict[tuple[str, str], dict[tuple[str, ...], list[Scored]]] = defaultdict(lambda: defaultdict(list))
    for scored in sets:
        for each in scored.prompts if _kind_of(scored) == "factual" else ():
            if each.item.relation:
                relations[each.item.relation, each.item.language][each.item.fact_key_in(scored.kind)].append(each)
    neighbours = (_neighbours(facts.values()) for facts in relations.values())
    # Relations take turns, so that a limit on samples leaves none out.
    for a, b in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*neighbours))):
        common = np.minimum(sets[0].scores(a.target), sets[0].scores(b.target))
        yield spread(common, min(a.target.probability, b.target.probability))


def _neighbours(facts: Iterable[list[Scored]]) -> Iterator[tuple[Scored, Scored]]:
    return (pair for a, b in itertools.pairwise(facts) for pair in zip(a, b, strict=False))


def _highest(spreads: Sequence[Spread], parameters: Parameters) -> np.ndarray:
    """[prompts, layers]"""
    return np.array([s.highest.astype(float) / (s.probability if parameters.per_probability else 1) for s in spreads])


def _mean_series(kind: str, by_prompt: Sequence[np.ndarray] | np.ndarray) -> Series:
    estimate = mean_interval(np.array(by_prompt))
    return Series.of(kind, estimate.value, estimate.low, estimate.high)


def _row(spreads: Sequence[Spread], parameters: Parameters) -> dict[str, float]:
    share = np.mean([each.share for each in spreads], 0)
    lower, median, upper = np.percentile([each.half_mass for each in spreads], [25, 50, 75])
    return {
        "n": len(spreads),
        "peak": _highest(spreads, parameters).mean(0).max(),
        "half_mass": median,
        "probability": float(np.median([each.probability for each in spreads])),
        "centre_layer": share @ np.arange(len(share)),
        "half_mass_q1": lower,
        "half_mass_q3": upper,
    }


VIEW = View(
    "kinds",
    "How do facts, relations and grammar differ?",
    compute,
    EXAMPLES,
    uses=("per_probability",),
    needs_dense=True,
    pools=True,
    tab="Compare",
    about="Groups the marked sets by their kind, and shows in which layers each kind's score lies, and over how many "
    "neurons it is spread.",
)
