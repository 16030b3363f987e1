"""How far the wordings of one fact select the same neurons, as the Overview and the Neurons view show it."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import mean_of_each, means_with_gaps
from kattr.engine.analysis.overlap import Overlap, thresholds_for
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.engine.analysis.stability import Paraphrases
from kattr.engine.analysis.wording import number
from kattr.prompts.display import counted

_MOST_FACTS = 40
_MOST_SETS = 5


def paraphrased(scored: ScoredSet) -> list[list[Scored]]:
    """The first facts that have two scored prompts."""
    return scored.derived("paraphrased", lambda: [fact for fact in scored.facts() if len(fact) > 1][:_MOST_FACTS])


def panels(sets: Sequence[ScoredSet], parameters: Parameters) -> tuple[Chart, Table]:
    return _chart(sets, parameters), _by_fact(sets, parameters)


def sentence(scored: ScoredSet, parameters: Parameters) -> str:
    """Says how stable the set's neurons are, or why that is not known."""
    here = _overlaps(scored, (parameters.t,), parameters.absolute)
    if not here:
        return "No fact has a second wording, which might use other neurons."
    [value] = _curve(here, 1)
    if np.isnan(value):
        return "At this threshold, it is not known how far two wordings agree."
    means = means_with_gaps(np.array([_curve([each], 1)[0] for each in here]))
    sure = how_sure(counted(int(means.n), "fact"), means.low, means.high)
    return f"Two wordings' neurons overlap by {number(value)} (Jaccard; {sure})."


def _overlaps(scored: ScoredSet, thresholds: tuple[float, ...], absolute: bool) -> list[Overlap]:
    matched = scored.derived(
        ("paraphrases", absolute), lambda: [Paraphrases(fact, absolute, scored.space) for fact in paraphrased(scored)]
    )
    return scored.derived(("stability", thresholds, absolute), lambda: [each.overlap(thresholds) for each in matched])


def _sweep(scored: ScoredSet, thresholds: tuple[float, ...], absolute: bool, chance: bool = False) -> np.ndarray:
    return scored.derived(
        ("stability curve", thresholds, absolute, chance),
        lambda: _curve(_overlaps(scored, thresholds, absolute), len(thresholds), chance),
    )


def _curve(overlaps: Sequence[Overlap], points: int, chance: bool = False) -> np.ndarray:
    """The mean over facts of the mean over pairs. A t that some pair cannot answer is a gap."""
    if not overlaps:
        return np.full(points, np.nan)
    by_fact = [mean_of_each((each.chance("jaccard") if chance else each.value("jaccard")).T) for each in overlaps]
    has_gap = np.any([np.isnan(each.expected).any(0) for each in overlaps], 0)
    return np.where(has_gap, np.nan, mean_of_each(np.array(by_fact).T))


def _chart(sets: Sequence[ScoredSet], parameters: Parameters) -> Chart:
    thresholds = thresholds_for([each.levels(parameters) for each in sets], parameters.absolute)
    series = [Series.of(each.name, _sweep(each, thresholds, parameters.absolute)) for each in sets[:_MOST_SETS]]
    series.append(Series.of("chance", _sweep(sets[0], thresholds, parameters.absolute, chance=True), reference=True))
    here = _overlaps(sets[0], (parameters.t,), parameters.absolute)
    reading = (
        f"Two paraphrases in {sets[0].name} share {number(_curve(here, 1)[0])} of their neurons "
        f"(chance: {number(_curve(here, 1, chance=True)[0])})."
        if here
        else f"No fact in {sets[0].name} has two scored prompts."
    )
    title = "Stability across paraphrases"
    return Chart("stability", title, "t", "Jaccard", thresholds, tuple(series), reading, cursor=parameters.t)


def _by_fact(sets: Sequence[ScoredSet], parameters: Parameters) -> Table:
    rows = [
        {
            "fact": fact[0].item.fact_name,
            "prompts": len(fact),
            "stability": _curve([overlap], 1)[0],
            "per_prompt": np.mean([overlap.size_a, overlap.size_b]),
            "set": each.name,
        }
        for each in sets[:_MOST_SETS]
        for fact, overlap in zip(paraphrased(each), _overlaps(each, (parameters.t,), parameters.absolute), strict=True)
    ]
    formats = {"stability": ColumnFormat("stability", "bar"), "per_prompt": ColumnFormat("neurons a prompt")}
    reading = f"The mean Jaccard of two prompts' neurons, for up to {_MOST_FACTS} facts of a set."
    return Table.of_rows("facts", "Stability by fact", rows, reading, formats)
