"""A fact's neurons, from the scores that an experiment's first steps have stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.dai import Votes, dai_neurons
from kattr.engine.analysis.selection import fact_levels, prompt_levels
from kattr.engine.experiments.spec import Selecting
from kattr.prompts.items import Item
from kattr.prompts.relations import relations_of

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def neurons_of(bench: Bench, spec: Selecting, fact: Sequence[Item]) -> np.ndarray:
    """Returns the numbers of a fact's neurons at the spec's t and P, strongest first."""
    scores = _scores(bench, fact)
    if not scores:
        return np.zeros(0, int)
    levels = fact_levels([prompt_levels(each[None], spec.absolute) for each in scores], spec.p)[0]
    selected = np.flatnonzero(levels > np.float32(spec.t))
    return selected[np.argsort(-levels[selected], kind="stable")]


def dai_neurons_of(bench: Bench, facts: Sequence[Sequence[Item]]) -> dict[int, np.ndarray]:
    """Returns each fact's neurons as Dai et al. select them, by the fact's place."""
    relations = defaultdict(list)
    for place, relation in enumerate(relations_of(facts)):
        relations[relation].append(place)
    found: dict[int, np.ndarray] = {}
    for places in relations.values():
        votes = [Votes.of(_scores(bench, facts[place])) for place in places]
        found.update(zip(places, dai_neurons(votes), strict=True))
    return found


def _scores(bench: Bench, fact: Sequence[Item]) -> list[np.ndarray]:
    cases, _ = bench.subject_cases(fact)
    return bench.scores_of([case.item for case in cases])
