"""The steps of a selection's test: one for the unchanged model, and two for each group."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.experiments.controls import random_like
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.on_text.selection.spec import PreparedSelection, Zeroed

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def plan(bench: Bench, spec: PreparedSelection) -> list[Step]:
    texts = [text for own in spec.stored.texts.values() for text in own]
    if not texts:
        return [Finding]

    def measure(group: str | None, neurons: np.ndarray, is_random: bool) -> Finding:
        with bench.texts.steered(neurons, 0):
            return Finding(Zeroed(group, is_random, *bench.texts.losses(texts, spec.seed)))

    steps: list[Step] = [partial(measure, None, np.zeros(0, int), False)]
    for place, each in enumerate(spec.stored.groups):
        if each.neurons:
            neurons = bench.space.ravel(each.neurons)
            drawn = random_like(neurons, bench.space, np.random.default_rng([spec.seed, place]))
            steps += [partial(measure, each.group, neurons, False), partial(measure, each.group, drawn, True)]
    return steps
