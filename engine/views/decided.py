"""Figure 12: neurons that back one form only (decided), and those that back both (undecided)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.headlines import NO_INTERVAL
from kattr.engine.analysis.pairs import EXAMPLES, Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.records.results import Summary
from kattr.engine.records.space import neuron_name
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_MOST_NAMED = 100
_WORDS = 4


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    pairs = paired(sets, parameters)
    tally = _counts(sets[0], pairs, parameters)
    good, bad, both = tally.sum(2)
    decided = good + bad - 2 * both
    layers = tuple(range(len(both)))
    where = f", most in {busiest_layers(both)}" if both.any() else ""
    totals = Chart(
        "counts",
        "Decided and undecided neurons",
        "layer",
        "neurons, over all pairs",
        layers,
        (Series.of("decided", decided), Series.of("undecided", both)),
        f"{decided.sum():,} decided and {both.sum():,} undecided{where}.",
        "bar",
    )
    sides = Chart(
        "sides",
        "Which form the decided neurons back",
        "layer",
        "neurons, over all pairs",
        layers,
        (Series.of("good only", good - both), Series.of("bad only", bad - both)),
        f"Per pair, {number((good - both).sum() / len(pairs))} back only the good form "
        f"and {number((bad - both).sum() / len(pairs))} only the bad.",
        "bar",
    )
    columns = {"layer": layers, "decided": decided, "undecided": both, "good_only": good - both, "bad_only": bad - both}
    rows = Table("rows", totals.title, columns | {"n": [len(pairs)] * len(layers)})
    neurons = _neurons(sets[0], pairs, parameters, tally)
    headline = _headline(len(pairs), decided, both, neurons)
    return ViewData((totals, sides, neurons), rows, pairs.caption, pairs.notes, headline=headline)


def _headline(pairs: int, decided: np.ndarray, undecided: np.ndarray, neurons: Table) -> tuple[str, ...]:
    sample = f"{counted(pairs, 'pair')}, {NO_INTERVAL}"
    for_both = number(undecided.sum() / pairs)
    commonest = neurons.neuron(0)
    if commonest is None:
        return (f"No neuron backs one form alone at this threshold, and {for_both} a pair back both ({sample}).",)
    times = round(neurons.columns["decided"][0] * pairs)
    return (
        f"In the mean pair, {number(decided.sum() / pairs)} neurons back one form alone, most in "
        f"{busiest_layers(decided)}, and {for_both} back both ({sample}).",
        f"None does so more often than {neuron_name(commonest)}, in {times:,} of {counted(pairs, 'pair')}.",
    )


def _neurons(scored: ScoredSet, pairs: Pairs, parameters: Parameters, tally: np.ndarray) -> Table:
    """The neurons that are decided in most pairs, with the forms that they back."""
    good, bad, both = tally.reshape(3, -1)
    decided = good + bad - 2 * both
    used = np.flatnonzero(decided)
    named = used[np.argsort(-decided[used], kind="stable")][:_MOST_NAMED]
    layers, indices = scored.space.unravel(named)
    backs = _forms_backed(scored, pairs, parameters, named)
    columns = {"layer": layers, "index": indices, "decided": decided[named] / len(pairs), "backs": backs}
    columns |= {"good_only": (good - both)[named], "bad_only": (bad - both)[named], "undecided": both[named]}
    formats = {
        "decided": ColumnFormat("decided in", "share"),
        "good_only": ColumnFormat("good only"),
        "bad_only": ColumnFormat("bad only"),
    }
    reading = (
        f"The {len(named)} that are decided in most pairs, of {len(used):,}." if len(named) else "None is decided."
    )
    return Table("neurons", "The neurons that tell the forms apart", columns, reading, formats, charted="decided")


def _counts(scored: ScoredSet, pairs: Pairs, parameters: Parameters) -> np.ndarray:
    """[3, layers, width]: the pairs that select a neuron for the good form, for the bad form, and for both."""
    tally = np.zeros((3, *scored.space), int)

    def selected(summary: Summary) -> np.ndarray:
        return scored.all_scores(summary) > _limit(summary, parameters)

    # Adding bytes is several times quicker than adding wide integers, and 255 pairs cannot overflow one.
    for start in range(0, len(pairs), 255):
        counts = np.zeros(tally.shape, np.uint8)
        for each in pairs.prompts[start : start + 255]:
            assert each.foil
            good = selected(each.target)
            bad = selected(each.foil)
            for row, mask in zip(counts, (good, bad, good & bad), strict=True):
                row += mask.view(np.uint8)
        tally += counts
    return tally


def _forms_backed(scored: ScoredSet, pairs: Pairs, parameters: Parameters, neurons: np.ndarray) -> list[str]:
    """For each neuron, the words that it most often backs alone, whether they were the good form or the bad."""
    tally: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(neurons), int))
    for each in pairs.prompts:
        assert each.foil
        good, bad = (scored.all_scores(s).take(neurons) > _limit(s, parameters) for s in (each.target, each.foil))
        tally[each.item.target.casefold()] += good & ~bad
        tally[each.item.foil.casefold()] += bad & ~good
    words = [*tally]
    return [
        ", ".join(f"{words[at]} {counts[at]}" for at in np.argsort(-counts, kind="stable")[:_WORDS] if counts[at])
        for counts in np.column_stack([*tally.values()])
    ]


def _limit(summary: Summary, parameters: Parameters) -> float:
    return max(float(np.float32(parameters.t) * (1 if parameters.absolute else summary.top_scores[0])), 0)


VIEW = View(
    "decided",
    "Which neurons tell the two forms apart?",
    compute,
    EXAMPLES,
    uses=("t", "absolute", "unequal"),
    needs_both_forms=True,
    pools=True,
    tab="Grammar",
    about="A neuron is decided if it passes the threshold for one form of a pair, and undecided if for both.",
)
