"""Figure 12: neurons that back one form only (decided), and those that back both (undecided)."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.analysis.pairs import EXAMPLES, Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.records.results import Summary
from kattr.engine.views.view import View


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    pairs = paired(sets, parameters)
    good, bad, both = _counts(sets[0], pairs, parameters)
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
    return ViewData((totals, sides), rows, pairs.caption, pairs.notes)


def _counts(scored: ScoredSet, pairs: Pairs, parameters: Parameters) -> np.ndarray:
    """[3, layers]: neurons selected for the good form, for the bad form, and for both."""
    tally = np.zeros((3, *scored.space), int)

    def selected(summary: Summary) -> np.ndarray:
        peak = summary.top_scores[0]
        limit = np.float32(parameters.t) * (1 if parameters.absolute else peak)
        return scored.all_scores(summary) > max(limit, 0)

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
    return tally.sum(2)


VIEW = View(
    "decided",
    "Which neurons tell the two forms apart?",
    compute,
    EXAMPLES,
    uses=("t", "absolute", "unequal"),
    needs_both_forms=True,
    group="Grammar",
    about="A neuron is decided if it passes the threshold for one form of a pair, and undecided if for both.",
)
