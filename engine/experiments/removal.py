"""Curves of the answer's probability as more and more neurons are removed, which two experiments draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from kattr.engine.analysis.data import Chart, Series
from kattr.engine.analysis.intervals import INTERVAL, mean_interval
from kattr.engine.experiments.controls import random_like
from kattr.engine.experiments.spec import Sampling
from kattr.engine.models.query import Scaling
from kattr.engine.records.options import Option
from kattr.engine.records.results import TOP_NEURONS, Summary
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case


_STEPS = 10
Curve = list[float]  # the probability at each of the spec's `sizes`


class Removing(Sampling, frozen=True, kw_only=True):
    top: Annotated[int, Option("The most neurons that a curve removes.", 1, TOP_NEURONS)] = 20

    def order_in(self, summary: Summary) -> np.ndarray:
        """Returns the neurons that a prompt's curve removes, strongest first."""
        ranked = summary.top_neurons
        if len(ranked) < self.top:
            raise KattrError(f"A method ranks only {len(ranked)} neurons, so its curve cannot go on to {self.top}.")
        return ranked[: self.top].astype(int)

    @property
    def sizes(self) -> list[int]:
        """How many neurons each point of the curve removes."""
        return sorted({round(step * self.top / _STEPS) for step in range(_STEPS + 1)})


def curves(bench: Bench, spec: Removing, cases: Sequence[Case], orders: Sequence[np.ndarray]) -> list[Curve]:
    """Returns each case's curve, as the neurons of its own order are zeroed."""
    pairs = zip(cases, orders, strict=True)
    scalings = [Scaling(case.query, order[:size], 0) for case, order in pairs for size in spec.sizes]
    return np.reshape(bench.probabilities(scalings), (-1, len(spec.sizes))).tolist()


def random_orders(bench: Bench, step: int, tops: Sequence[np.ndarray]) -> list[np.ndarray]:
    rng = bench.random(step)
    return [random_like(top, bench.space, rng) for top in tops]


def curve_chart(spec: Removing, by_prompt: Mapping[str, np.ndarray], reading: str) -> Chart:
    """Charts the mean curves. `by_prompt` has an array [prompts, sizes] for each way to choose neurons."""
    means = {name: mean_interval(own) for name, own in by_prompt.items()}
    series = tuple(Series.of(name, e.value, e.low, e.high, reference=name == "random") for name, e in means.items())
    interval = f"{INTERVAL} over prompts" if np.isfinite(series[0].low).any() else ""
    sizes = tuple(spec.sizes)
    return Chart(
        "curve", "Faithfulness", "neurons removed", "mean probability", sizes, series, reading, "line", interval
    )
