"""The claims of figures 10-12."""

from dataclasses import replace
from functools import partial

import numpy as np

from kattr.engine.analysis.pairs import Pairs, paired
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import listed, number
from kattr.engine.paper.verdicts import Check, Claim, SetsByName, enough, require, scaled, trend
from kattr.engine.views import decided, kinds
from kattr.engine.views.attractors import by_attractors

DECIDED_T = 0.5
_FEWEST_PAIRS = 20
_FEWEST_IN_A_GROUP = 5


def _pairs(by_name: SetsByName, per_probability: bool = False) -> Pairs:
    pairs = paired([enough(by_name, "agreement")], Parameters(per_probability=per_probability))
    require(len(pairs) >= _FEWEST_PAIRS, f"There are {len(pairs)} usable pairs; the test needs {_FEWEST_PAIRS}.")
    return pairs


def _dispersion_sets(by_name: SetsByName) -> list[ScoredSet]:
    """The two capitals, and the good forms of the usable pairs."""
    grammar = replace(by_name["agreement"], kind="grammatical", prompts=_pairs(by_name).prompts)
    return [enough(by_name, "france-en"), enough(by_name, "germany-en"), grammar]


def _good_wins(per_probability: bool, by_name: SetsByName) -> list[Check]:
    pairs = _pairs(by_name, per_probability)
    require(pairs.construction_count > 1, "The pairs are of one construction, which gives no interval.")
    gap = pairs.mean(pairs.good - pairs.bad)
    later = scaled(gap.value, 3, 11)
    ahead = (gap.value[later] > 0).sum()
    clearly = (gap.low[later] > 0).sum()
    count = len(gap.value[later])
    earlier = (gap.value[: later.start] > 0).sum()
    return [
        Check(ahead == count, f"the good form leads in {ahead} of those {count} layers, and in {earlier} earlier ones"),
        Check(
            clearly > count / 2,
            f"the interval is above 0 in {clearly} ({len(pairs)} pairs, {pairs.right.mean():.0%} right)",
        ),
    ]


def _kinds(by_name: SetsByName) -> tuple[dict, dict]:
    rows = {row["kind"]: row for row in kinds.compute(_dispersion_sets(by_name), Parameters()).rows.records()}
    require({"factual", "grammatical"} <= rows.keys(), "One kind has no positive score.")
    return rows["factual"], rows["grammatical"]


def _lower_peak(by_name: SetsByName) -> list[Check]:
    facts, grammar = _kinds(by_name)
    peaks, chances = (f"{number(grammar[key])} against {number(facts[key])}" for key in ("peak", "probability"))
    return [Check(grammar["peak"] <= facts["peak"] / 2, f"grammar peaks at {peaks} for facts (median p {chances})")]


def _more_neurons(by_name: SetsByName) -> list[Check]:
    facts, grammar = _kinds(by_name)
    median = facts["half_mass"]
    quartile = grammar["half_mass_q1"]
    return [
        Check(
            grammar["half_mass"] > median,
            f"half the score takes {grammar['half_mass']:,.0f} neurons, and {median:,.0f} for facts",
        ),
        Check(quartile > median, f"grammar's lower quartile is {quartile:,.0f}"),
    ]


def _variation(per_probability: bool, by_name: SetsByName) -> list[Check]:
    groups = by_attractors(_pairs(by_name, per_probability))
    groups = {count: group for count, group in groups.items() if len(group) >= _FEWEST_IN_A_GROUP}
    require(len(groups) > 1, f"Fewer than two attractor counts have {_FEWEST_IN_A_GROUP} pairs.")
    deviations = np.array([group.good.std(0) for group in groups.values()])
    by_count = deviations.mean(1)
    depth = trend(deviations.mean(0))
    sizes = listed(map(len, groups.values()))
    return [
        Check(
            (np.diff(by_count) > 0).all(),
            f"the s.d. is {listed(map(number, by_count))} with {listed(groups)} attractors ({sizes} pairs)",
        ),
        Check(depth >= 0.8, f"its rank correlation with depth is {depth:.3f}"),
    ]


def _undecided(by_name: SetsByName) -> list[Check]:
    _pairs(by_name)
    columns = decided.compute([by_name["agreement"]], Parameters(t=DECIDED_T)).rows.columns
    both = np.array(columns["undecided"])
    one = np.array(columns["decided"])
    late = both[scaled(both, 6, 11)].sum()
    return [
        Check(late > 2 / 3 * both.sum(), f"{late:,} of {both.sum():,} undecided neurons are in the upper half"),
        Check(both.sum() < one.sum(), f"{one.sum():,} are decided"),
    ]


_WIN_TESTS = (
    "the mean of each layer's maximum is higher for the good form in every layer from 3 on",
    "the 95% interval of the difference is above 0 in over half of those",
)
_VARIATION_TESTS = (
    "its standard deviation across pairs, averaged over layers, rises with every added attractor",
    "its rank correlation with depth is at least 0.8",
)
GRAMMAR_CLAIMS = (
    Claim(10, "The good form outscores the bad from the 4th layer on", _WIN_TESTS, partial(_good_wins, False)),
    Claim(
        10,
        "It still does when scores are divided by p",
        _WIN_TESTS,
        partial(_good_wins, True),
        control=True,
        divides_by_p=True,
    ),
    Claim(
        10,
        "Grammar is more dispersed than facts, as its lower peak shows",
        ("the good form's peak is at most half that of France and Germany",),
        _lower_peak,
    ),
    Claim(
        10,
        "It is also more dispersed by a scale-free measure",
        (
            "the median number of neurons that hold half the positive score is larger for grammar",
            "so is its lower quartile",
        ),
        _more_neurons,
        control=True,
    ),
    Claim(
        11,
        "The good form's maximum varies more with attractors and with depth",
        _VARIATION_TESTS,
        partial(_variation, False),
    ),
    Claim(
        11,
        "It still does when scores are divided by p",
        _VARIATION_TESTS,
        partial(_variation, True),
        control=True,
        divides_by_p=True,
    ),
    Claim(
        12,
        "Undecided neurons sit late and are fewer than decided ones",
        ("at t = 0.5, over two thirds of the undecided are in layers 6-11", "they are fewer than the decided"),
        _undecided,
    ),
)
