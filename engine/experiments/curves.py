"""How much of a behaviour a circuit or a graph keeps as it grows, beside its controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.data import Chart, Series
from kattr.engine.analysis.intervals import INTERVAL, Interval, is_within_noise, mean_interval, ratio_interval

FAITHFUL = 0.8


@dataclass(frozen=True)
class Curves:
    """Each curve is a share of the gap from keeping nothing to keeping all. If that is only noise, it is undivided."""

    sizes: tuple[int, ...]
    drawn: Mapping[str, Interval]
    gaps: np.ndarray  # for each pair
    is_noise: bool

    @classmethod
    def of(
        cls, sizes: Sequence[int], whole: np.ndarray, empty: np.ndarray, values: Mapping[str, np.ndarray], seed: int
    ) -> "Curves":
        """`whole` and `empty` have F for each pair, and `values` has each curve's F as [sizes, pairs]."""
        gaps = whole - empty
        gains = {name: (own - empty).T for name, own in values.items()}
        if is_within_noise(whole, empty):
            return cls(tuple(sizes), {name: mean_interval(own, seed) for name, own in gains.items()}, gaps, True)
        return cls(tuple(sizes), {name: ratio_interval(own, gaps, seed) for name, own in gains.items()}, gaps, False)

    @property
    def smallest_faithful(self) -> int | None:
        """The place of the first size that keeps enough, if any does."""
        faithful = np.flatnonzero(self.drawn["faithfulness"].value >= FAITHFUL)
        return int(faithful[0]) if len(faithful) else None

    def chart(self, title: str, unit: str, legend: Mapping[str, str], y_label: str, reading: str) -> Chart:
        series = tuple(
            Series.of(legend[name], each.value, each.low, each.high, reference=name == "random")
            for name, each in self.drawn.items()
        )
        interval = f"{INTERVAL} over pairs" if np.isfinite(series[0].low).any() else ""
        return Chart("curve", title, unit, y_label, self.sizes, series, reading, "line", interval, log_x=True)
