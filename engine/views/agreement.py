"""Figure 10: the good form against the bad one."""

from collections.abc import Sequence
from typing import Any

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.analysis.headlines import NO_INTERVAL, percent
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, INTERVAL, Interval
from kattr.engine.analysis.pairs import EXAMPLES, Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import number, score_label
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_CONSTRUCTIONS_CHARTED = 8


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    pairs = paired(sets, parameters)
    good, bad, gap = (pairs.mean(values) for values in (pairs.good, pairs.bad, pairs.good - pairs.bad))
    layers = tuple(range(len(gap.value)))
    label = f"max {score_label(parameters)}"
    accuracy = float(pairs.right.mean())
    forms = Chart(
        "forms",
        "Good and bad form by layer",
        "layer",
        label,
        layers,
        (_series("good", good), _series("bad", bad)),
        "Each form's highest score in a layer, as a mean over the pairs.",
        interval=INTERVAL,
    )
    difference = Chart(
        "difference",
        "Good minus bad",
        "layer",
        f"difference in {label}",
        layers,
        (_series("good − bad", gap),),
        f"Largest in layer {gap.value.argmax()} ({number(gap.value.max())}). {_certainty(pairs, gap)}",
        interval=INTERVAL,
    )
    columns: dict[str, Any] = {"layer": layers, "good": good.value, "bad": bad.value, "difference": gap.value}
    counts: dict[str, Any] = {"n": [len(pairs)] * len(layers), "accuracy": [accuracy] * len(layers)}
    rows = Table("rows", "Good and bad form by layer", columns | {"low": gap.low, "high": gap.high} | counts)
    headline = (_answer(pairs, gap), _preference(pairs, parameters))
    return ViewData((forms, difference, _accuracy(pairs)), rows, pairs.caption, pairs.notes, headline=headline)


def _answer(pairs: Pairs, gap: Interval) -> str:
    ahead = int((gap.value > 0).sum())
    sample = counted(len(pairs), "pair")
    where = f"{ahead} of {counted(len(gap.value), 'layer')}"
    if not ahead:
        return f"The good form outscores the bad in {where} ({sample})."
    constructions = pairs.construction_count
    clear = f"{INTERVAL} above 0 in {(gap.low > 0).sum()}"
    if constructions == 1:
        sure = f"{sample} of one construction, so {NO_INTERVAL}"
    elif constructions < FEWEST_FOR_INTERVAL:
        sure = f"rough {clear}; {sample} of only {constructions} constructions"
    else:
        sure = f"{clear}; {sample}"
    return f"The good form outscores the bad in {where}, most in layer {gap.value.argmax()} ({sure})."


def _preference(pairs: Pairs, parameters: Parameters) -> str:
    if parameters.known_only:
        return "Only pairs that the model gets right are counted, which favours the good form."
    accuracy, low, high = map(percent, pairs.accuracy())
    return f"The model prefers it in {accuracy} of pairs ({low} to {high}); chance is 50%."


def _certainty(pairs: Pairs, gap: Interval) -> str:
    count = pairs.construction_count
    if count == 1:
        return "There is no interval, since the pairs are of one construction."
    rough = f" It is rough, with only {count} constructions." if count < FEWEST_FOR_INTERVAL else ""
    return f"The interval is above 0 in {(gap.low > 0).sum()} of {len(gap.low)} layers.{rough}"


def _series(name: str, estimate: Interval) -> Series:
    return Series.of(name, estimate.value, estimate.low, estimate.high)


def _accuracy(pairs: Pairs) -> Chart:
    named = [name for name in dict.fromkeys(each.item.construction for each in pairs.prompts) if name]
    groups = [("all", pairs)]
    if len(named) <= _CONSTRUCTIONS_CHARTED:
        groups += [(name, pairs.where(lambda each, name=name: each.item.construction == name)) for name in named]  # type: ignore[misc]
    _, low, high = pairs.accuracy()
    interval = f"{INTERVAL} {low:.0%} to {high:.0%}"
    return Chart(
        "accuracy",
        "The model's accuracy",
        "construction",
        "pairs with the good form likelier",
        tuple(f"{name} (n={len(group)})" for name, group in groups),
        (Series.of_intervals("accuracy", (group.accuracy() for _, group in groups)),),
        f"Right on {pairs.right.sum():,.0f} of {len(pairs):,} pairs ({interval}); chance is 50%.",
        "bar",
        INTERVAL,
        shares=True,
    )


VIEW = View(
    "agreement",
    "Where does the right verb form win?",
    compute,
    EXAMPLES,
    uses=("per_probability", "unequal"),
    needs_both_forms=True,
    pools=True,
    tab="Grammar",
    about="Each pair is one sentence with a good and a bad form of a word. The charts compare the two forms' highest "
    "score in each layer, and show how often the model prefers the good one.",
)
