"""Figure 11: how the good form's scores vary as more nouns of the other number intervene."""

from collections.abc import Mapping, Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL, Interval
from kattr.engine.analysis.pairs import EXAMPLES, Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import listed, number, score_label
from kattr.engine.views.view import View
from kattr.prompts.display import counted


def by_attractors(pairs: Pairs) -> dict[int, Pairs]:
    counts = sorted({each.item.attractors for each in pairs.prompts if each.item.attractors is not None})
    return {count: pairs.where(lambda each, n=count: each.item.attractors == n) for count in counts}  # type: ignore[misc]


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    pairs = paired(sets, parameters)
    groups = by_attractors(pairs)
    if not groups:
        raise NothingToShow("This view needs pairs with an 'attractors' count.")
    layers = tuple(range(pairs.good.shape[1]))
    label = f"max {score_label(parameters)}"
    names = {count: f"{count} (n={len(group)})" for count, group in groups.items()}
    deviations = {count: group.deviation(group.good) for count, group in groups.items()}
    means = {count: group.mean(group.good) for count, group in groups.items()}
    overall = [group.deviation(group.good, averaged=True) for group in groups.values()]
    accuracies = [float(group.right.mean()) for group in groups.values()]
    with_counts = f"with {listed(groups)} attractors"
    deepest = int(np.mean([each.value for each in deviations.values()], axis=0).argmax())

    panels = (
        Chart(
            "variation",
            "Variation by layer and attractor count",
            "layer",
            f"s.d. of {label}",
            layers,
            tuple(Series.of(names[count], e.value, e.low, e.high) for count, e in deviations.items()),
            f"Variation across pairs is highest in layer {deepest}.",
            interval=INTERVAL,
            legend_title="attractors",
        ),
        Chart(
            "counts",
            "Variation by attractor count",
            "attractors",
            f"s.d. of {label}",
            tuple(groups),
            (Series.of_intervals("mean over layers", ((e.value, e.low, e.high) for e in overall)),),
            f"{listed(number(each.value) for each in overall)} {with_counts}.",
            interval=INTERVAL,
        ),
        Chart(
            "mean",
            "Mean by layer and attractor count",
            "layer",
            label,
            layers,
            tuple(Series.of(names[count], e.value, e.low, e.high) for count, e in means.items()),
            f"Peaks of {listed(number(each.value.max()) for each in means.values())} {with_counts}.",
            interval=INTERVAL,
            legend_title="attractors",
        ),
        Chart(
            "accuracy",
            "Accuracy by attractor count",
            "attractors",
            "pairs with the good form likelier",
            tuple(names.values()),
            (Series.of_intervals("accuracy", (group.accuracy() for group in groups.values())),),
            f"{listed(f'{each:.0%}' for each in accuracies)} {with_counts}; chance is 50%.",
            "bar",
            INTERVAL,
            shares=True,
        ),
    )
    constructions = {count: int(group.constructions.max()) + 1 for count, group in groups.items()}
    rows = [
        {"attractors": count, "layer": layer, "std": e.value[layer], "low": e.low[layer], "high": e.high[layer]}
        | {"mean": means[count].value[layer], "accuracy": accuracy}
        | {"n": len(groups[count]), "constructions": constructions[count]}
        for (count, e), accuracy in zip(deviations.items(), accuracies, strict=True)
        for layer in layers
    ]
    notes = [*pairs.notes]
    if alone := [count for count, number_of in constructions.items() if number_of == 1]:
        notes.append(f"No interval for {listed(alone)} attractors: one construction only.")
    if uncounted := len(pairs) - sum(map(len, groups.values())):
        notes.append(f"Left out {counted(uncounted, 'pair')} with no attractor count.")
    headline = [_answer(groups, overall)]
    if len(groups) > 1:
        headline.append(_beside([*means.values()], accuracies, parameters))
    table = Table.of_rows("rows", "Variation by attractors", rows)
    return ViewData(panels, table, pairs.caption, tuple(notes), headline=tuple(headline))


def _answer(groups: Mapping[int, Pairs], deviations: Sequence[Interval]) -> str:
    """Compares the fewest attractors with the most."""
    fewest = min(groups)
    most = max(groups)
    if fewest == most:
        sample = counted(len(groups[most]), "pair")
        return f"Every pair has {counted(most, 'attractor')}, so there is no other count to compare with ({sample})."
    first = deviations[0]
    last = deviations[-1]
    if min(groups[count].construction_count for count in (fewest, most)) < FEWEST_FOR_INTERVAL:
        verdict, why = "Cannot tell", "too few constructions for a firm interval"
    elif last.low > first.high:
        verdict, why = "Scores vary more", f"{INTERVAL}s apart"
    elif last.high < first.low:
        verdict, why = "Scores vary less", f"{INTERVAL}s apart"
    else:
        verdict, why = "No clear change", f"{INTERVAL}s overlap"
    return (
        f"{verdict}: the s.d. across pairs is {number(first.value)} with {counted(fewest, 'attractor')} and "
        f"{number(last.value)} with {most} ({len(groups[fewest]):,} and {len(groups[most]):,} pairs; {why})."
    )


def _beside(means: Sequence[Interval], accuracies: Sequence[float], parameters: Parameters) -> str:
    """Gives the scores' own size, since their deviation grows and shrinks with it."""
    peaks = f"The peak score goes from {number(means[0].value.max())} to {number(means[-1].value.max())}"
    if parameters.known_only:
        return f"{peaks}, in the pairs that the model gets right."
    return f"{peaks}, and accuracy from {accuracies[0]:.0%} to {accuracies[-1]:.0%}."


VIEW = View(
    "attractors",
    "Do distracting nouns unsettle the scores?",
    compute,
    EXAMPLES,
    uses=("per_probability", "unequal"),
    needs_both_forms=True,
    pools=True,
    tab="Grammar",
    about="An attractor is a noun of the other number between the subject and its verb. The charts show how much the "
    "good form's highest score varies from pair to pair, for each count of attractors.",
)
