"""Layer profiles of several models or runs, each at the depths that it has."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from kattr.engine.analysis.data import Chart, Series
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet, layer_statistics
from kattr.engine.analysis.wording import number, score_label
from kattr.engine.views.layers import STATISTICS

_MOST_DRAWN = 6


class NamedSets(NamedTuple):
    name: str
    label: str  # shown in place of the name, which JSON and CSV keep
    sets: Sequence[ScoredSet]


def profile_chart(sides: Sequence[NamedSets], statistic: str, parameters: Parameters) -> Chart:
    """Charts a layer statistic. Of many models it draws a few, from the first to the last, and its table has all."""
    row = list(STATISTICS).index(statistic)
    profiles = [
        layer_statistics([p.target for each in side.sets for p in each.prompts], parameters)[:, row].mean(0)
        for side in sides
    ]
    same_depth = len({len(each) for each in profiles}) == 1
    by_depth = [{Fraction(at, max(1, len(each) - 1)): value for at, value in enumerate(each)} for each in profiles]
    depths = sorted({depth for each in by_depth for depth in each})
    series = [
        replace(Series.of(side.name, (own.get(depth, np.nan) for depth in depths)), label=side.label)
        for side, own in zip(sides, by_depth, strict=True)
    ]
    drawn = np.unique(np.linspace(0, len(sides) - 1, _MOST_DRAWN).round().astype(int)).tolist()
    peaks = (
        f"{series[at].shown} peaks in layer {profiles[at].argmax()} ({number(profiles[at].max())})"
        for at in dict.fromkeys([0, len(sides) - 1])
    )
    return Chart(
        statistic,
        f"{STATISTICS[statistic]} by layer",
        "layer" if same_depth else "relative depth",
        f"{statistic} {score_label(parameters)}",
        tuple(range(len(depths))) if same_depth else tuple(map(float, depths)),
        tuple(series[at] for at in drawn),
        "; ".join(peaks) + ".",
        tabled=tuple(each for at, each in enumerate(series) if at not in drawn),
        pointed=True,
    )
