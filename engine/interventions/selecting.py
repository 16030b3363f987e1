"""A fact's neurons, from the scores that an experiment's first steps have stored."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.dai import Votes, dai_neurons
from kattr.engine.analysis.selection import fact_levels, prompt_levels
from kattr.engine.interventions.bench import Bench
from kattr.prompts.items import Item


def neurons_of(bench: Bench, fact: Sequence[Item]) -> np.ndarray:
    """At the job's t and P, strongest first."""
    job, scores = bench.job, _scores(bench, fact)
    if not scores:
        return np.zeros(0, int)
    levels = fact_levels([prompt_levels(each[None], job.absolute) for each in scores], job.p)[0]
    selected = np.flatnonzero(levels > np.float32(job.t))
    return selected[np.argsort(-levels[selected], kind="stable")]


def dai_neurons_of(bench: Bench, facts: Sequence[Sequence[Item]]) -> dict[int, np.ndarray]:
    """By the fact's place."""
    relations = defaultdict(list)
    for place, fact in enumerate(facts):
        relations[fact[0].relation.casefold()].append(place)
    found: dict[int, np.ndarray] = {}
    for places in relations.values():
        votes = [Votes.of(_scores(bench, facts[place])) for place in places]
        found.update(zip(places, dai_neurons(votes), strict=True))
    return found


def _scores(bench: Bench, fact: Sequence[Item]) -> list[np.ndarray]:
    cases, _ = bench.subject_cases(fact)
    return bench.scores_of([case.item for case in cases])
