"""The claims of figures 1-9. Layer numbers are for twelve layers, and scale with depth."""

from functools import partial

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import Levels
from kattr.engine.analysis.wording import listed, number
from kattr.engine.paper.verdicts import Check, Claim, SetsByName, enough, require, scaled, trend, within
from kattr.engine.views.layers import profile

RELATION_T = 0.1
_PARAMETERS = Parameters()
_T = np.array(overlap.THRESHOLDS)
_MIDDLE_T = (_T >= 0.1) & (_T <= 0.5)
LOW_T = (0.1, 0.15, 0.2, 0.25)
HIGH_T = (0.3, 0.35, 0.4)
_FEWEST_NEURONS = 5
_ENGLISH = ("france-en", "france-en-2")


def _levels(by_name: SetsByName, *names: str) -> Levels:
    sets = [enough(by_name, name) for name in names]
    pooled = sets[0] if len(sets) == 1 else sets[0].part("", [each for scored in sets for each in scored.prompts])
    return pooled.levels(_PARAMETERS)


def _curve(a: Levels, b: Levels) -> np.ndarray:
    """Jaccard against t, with gaps where either side is too small for it to mean much."""
    counts = overlap.against_t(a, b, overlap.THRESHOLDS).summed()
    curve = np.where(np.minimum(counts.size_a, counts.size_b) >= _FEWEST_NEURONS, counts.value("jaccard"), np.nan)
    require(np.isfinite(curve[_MIDDLE_T]).any(), f"A set has fewer than {_FEWEST_NEURONS} neurons at t = 0.1.")
    return curve


def _between(by_name: SetsByName, a: str, b: str) -> np.ndarray:
    return _curve(_levels(by_name, a), _levels(by_name, b))


def _rise(curve: np.ndarray) -> float:
    return float(np.nanmax(curve - np.fmin.accumulate(curve)))


def _mean_shape(name: str, by_name: SetsByName) -> list[Check]:
    mean = profile(enough(by_name, name), _PARAMETERS)[0][0]
    early = np.abs(mean[scaled(mean, 0, 3)]).max()
    top = mean[scaled(mean, 10, 11)].mean()
    return [
        Check(
            early < np.abs(mean).max() / 4,
            f"the mean reaches {number(early)} early, and {number(np.abs(mean).max())} overall",
        ),
        Check(within(mean.argmax(), scaled(mean, 7, 9)), f"it is highest in layer {mean.argmax()}"),
        Check(top < 0, f"it is {number(top)} in the top layers"),
    ]


def _deviation(by_name: SetsByName) -> list[Check]:
    std = profile(enough(by_name, "france-en"), _PARAMETERS)[0][1]
    low = std[scaled(std, 0, 5)].mean()
    top = std[scaled(std, 10, 11)].mean()
    return [
        Check(top > 3 * low, f"it is {number(top)} in the top layers, and {number(low)} in the lower half"),
        Check(within(std.argmax(), scaled(std, 10, 11)), f"it is highest in layer {std.argmax()}"),
    ]


def _maximum(by_name: SetsByName) -> list[Check]:
    highest = profile(enough(by_name, "france-en"), _PARAMETERS)[0][2]
    return [
        Check(trend(highest) >= 0.8, f"its rank correlation with depth is {trend(highest):.3f}"),
        Check(within(highest.argmax(), scaled(highest, 10, 11)), f"it is highest in layer {highest.argmax()}"),
        Check(0.15 <= highest.max() <= 0.6, f"its peak is {number(highest.max())}"),
    ]


def _bump(by_name: SetsByName) -> list[Check]:
    related, unrelated = (_rise(_between(by_name, "france-en", name)) for name in ("germany-en", "windows-en"))
    return [
        Check(related >= 0.05, f"Jaccard rises by {related:.2f}"),
        Check(related >= 0.05 and related >= 2 * unrelated, f"for France/Windows it rises by {unrelated:.2f}"),
    ]


def _flat(name: str, by_name: SetsByName) -> list[Check]:
    curve = _between(by_name, "france-en", name)
    highest = np.nanmax(curve[_T >= 0.1])
    probability = np.median([each.target.probability for each in by_name[name].prompts])
    return [
        Check(_rise(curve) < 0.05, f"Jaccard rises by {_rise(curve):.2f}"),
        Check(highest <= 0.05, f"it reaches {highest:.2f} (that answer's median p is {number(probability)})"),
    ]


def _relation_layers(by_name: SetsByName) -> list[Check]:
    shared = overlap.by_layer(_levels(by_name, "france-en"), _levels(by_name, "germany-en"), RELATION_T).shared
    total = shared.sum()
    low = shared[scaled(shared, 0, 5)].sum()
    middle = shared[scaled(shared, 7, 10)].sum()
    require(total >= _FEWEST_NEURONS, f"Only {total} neurons are shared at t = {RELATION_T}.")
    return [
        Check(low <= 0.05 * total, f"{low} of {total} shared neurons are in the lower half"),
        Check(middle > total / 2, f"{middle} are in the upper middle"),
        Check(shared[-1] < shared.max(), f"the last layer has {shared[-1]}, and the fullest {shared.max()}"),
    ]


def _tracking(by_name: SetsByName) -> list[Check]:
    inner = _between(by_name, *_ENGLISH)
    outer = _curve(_levels(by_name, *_ENGLISH), _levels(by_name, "france-fr"))
    both = _MIDDLE_T & np.isfinite(inner + outer)
    require(both.sum() >= 5, "The sets keep 5 neurons at fewer than 5 thresholds.")
    gap = np.abs(inner - outer)[both].mean()
    trends = [trend(curve[both]) for curve in (inner, outer)]
    return [
        Check(
            gap <= 0.15,
            f"the curves are {gap:.2f} apart (en/en averages {inner[both].mean():.2f}, en/fr {outer[both].mean():.2f})",
        ),
        Check(max(trends) <= -0.5, f"their rank correlations with t are {trends[0]:.3f} and {trends[1]:.3f}"),
    ]


def _language_layers(by_name: SetsByName) -> list[Check]:
    english = _levels(by_name, *_ENGLISH)
    french = _levels(by_name, "france-fr")
    low, high, [half] = (
        [overlap.by_layer(english, french, t).shared for t in thresholds] for thresholds in (LOW_T, HIGH_T, (0.5,))
    )
    require(low[-1].sum() >= _FEWEST_NEURONS, f"Only {low[-1].sum()} neurons are shared at t = 0.25.")
    return [*layer_shape(low, high), Check(half.sum() == 0, f"at t = 0.5 they share {half.sum()}")]


def layer_shape(low: list[np.ndarray], high: list[np.ndarray]) -> list[Check]:
    """Checks the shared neurons by layer, which are given for each of the low and of the high thresholds."""

    def last_and_fullest(rows: list[np.ndarray], thresholds: tuple[float, ...]) -> str:
        last = listed(number(row[-1]) for row in rows)
        fullest = listed(number(row.max()) for row in rows)
        return f"at t = {listed(thresholds)} the last layer shares {last} neurons, and the fullest {fullest}"

    return [
        Check(all(max(row[0], row[-1]) < row.max() for row in low), last_and_fullest(low, LOW_T)),
        Check(all(row[-1] == row.max() for row in high), last_and_fullest(high, HIGH_T)),
    ]


def _exceeds(larger: tuple[str, str], smaller: tuple[str, str], by_name: SetsByName) -> list[Check]:
    first = _between(by_name, *larger)
    second = _between(by_name, *smaller)
    both = _MIDDLE_T & np.isfinite(first + second)
    a = first[both].mean()
    b = second[both].mean()
    return [
        Check(a >= b + 0.05, f"mean Jaccard is {a:.2f} for {' × '.join(larger)}, and {b:.2f} for {' × '.join(smaller)}")
    ]


_MEAN_TESTS = (
    "in layers 0-3 the mean's size stays under a quarter of its largest",
    "it is highest in layers 7-9",
    "it averages below 0 in layers 10-11",
)
BY_LAYER = (
    "at t = 0.1, 0.15, 0.2 and 0.25 the first and last layers have fewer than the fullest",
    "at t = 0.3, 0.35 and 0.4 no layer has more than the last",
)
_FLAT_TESTS = ("Jaccard never rises by 0.05", "it is at most 0.05 from t = 0.1 on")
_CAPITALS = ("france-en", "germany-en")
FACT_CLAIMS = (
    Claim(
        1,
        "France: the mean score is near 0 early, peaks in layers 7-9 and is negative at the top",
        _MEAN_TESTS,
        partial(_mean_shape, "france-en"),
    ),
    Claim(
        2,
        "The standard deviation rises sharply at the top",
        ("in layers 10-11 it averages over 3 times that of layers 0-5", "it is highest in layers 10-11"),
        _deviation,
    ),
    Claim(
        3,
        "The maximum score rises with depth, to about 0.3",
        (
            "its rank correlation with depth is at least 0.8",
            "it is highest in layers 10-11",
            "its peak is from 0.15 to 0.6",
        ),
        _maximum,
    ),
    Claim(4, "Germany: the mean score has the same shape", _MEAN_TESTS, partial(_mean_shape, "germany-en")),
    Claim(
        5,
        "France/Germany overlap has a bump as t grows",
        (
            "Jaccard rises by at least 0.05 from an earlier low",
            "that rise is also at least twice the one of France/Windows",
        ),
        _bump,
    ),
    Claim(6, "France/cow overlap is flat", _FLAT_TESTS, partial(_flat, "cow-en")),
    Claim(
        6,
        "It is also flat for an unrelated fact that the model knows (Windows)",
        _FLAT_TESTS,
        partial(_flat, "windows-en"),
        control=True,
    ),
    Claim(
        7,
        "Shared neurons: none low, most in layers 7-10, fewer at the top",
        (
            "at t = 0.1, at most 5% are in layers 0-5",
            "over half are in layers 7-10",
            "the last layer has fewer than the fullest",
        ),
        _relation_layers,
    ),
    Claim(
        8,
        "English/French overlap tracks English/English, and both fall",
        (
            "for t from 0.1 to 0.5 the curves differ by at most 0.15 on average",
            "both have a rank correlation with t of −0.5 or less",
        ),
        _tracking,
    ),
    Claim(
        8,
        "One fact in two languages shares more than two facts of one relation",
        ("for t from 0.1 to 0.5, mean Jaccard of France en/fr exceeds France/Germany by 0.05",),
        partial(_exceeds, ("france-en", "france-fr"), _CAPITALS),
    ),
    Claim(
        8,
        "It does so even when the answer differs by language (London, Londres)",
        ("likewise, England en/fr exceeds France/Germany by 0.05",),
        partial(_exceeds, ("england-en", "england-fr"), _CAPITALS),
        control=True,
    ),
    Claim(
        8,
        "It shares more than another fact with the same answer (the Louvre)",
        ("likewise, France en/fr exceeds France en/Louvre fr by 0.05",),
        partial(_exceeds, ("france-en", "france-fr"), ("france-en", "louvre-fr")),
        control=True,
    ),
    Claim(
        9,
        "English/French overlap rises then drops by layer up to t = 0.25, does not drop above, and is gone at 0.5",
        (*BY_LAYER, "nothing is shared at t = 0.5"),
        _language_layers,
    ),
)
