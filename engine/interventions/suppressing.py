"""Suppresses or amplifies each fact's neurons, and does the same with the three controls."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from kattr.engine.experiments.editing import UNRELATED
from kattr.engine.interventions.bench import Bench, Finding, Step, prompt_records
from kattr.engine.interventions.controls import highest, random_like, unrelated_to
from kattr.engine.interventions.scaling import Scaling, activations_of
from kattr.engine.interventions.selecting import dai_neurons_of, neurons_of
from kattr.prompts.items import Item

_UNRELATED_PROMPTS = 8


def plan(bench: Bench) -> list[Step]:
    job, (facts, opening) = bench.job, bench.facts()
    picked = np.array([layer * bench.network.width + index for layer, index in job.neurons], int)
    dai = cache(partial(dai_neurons_of, bench, facts))

    def step(place: int) -> Finding:
        neurons = picked if job.neurons else dai()[place] if job.dai else neurons_of(bench, facts[place])
        return _measure(bench, facts[place], neurons, bench.random(place))

    scoring = [] if job.neurons else bench.scoring_steps([item for fact in facts for item in fact])
    return [opening, *scoring, *(partial(step, place) for place in range(len(facts)))]


def _measure(bench: Bench, fact: Sequence[Item], neurons: np.ndarray, rng: np.random.Generator) -> Finding:
    cases, left_out = bench.subject_cases(fact)
    if not cases:
        return Finding({"left_out": left_out})
    record = {"fact": fact[0].fact_name, "neurons": bench.named(neurons), "left_out": left_out}
    if not len(neurons):
        return Finding(record)
    # Drawn first, so that any choice of neurons meets the same unrelated prompts.
    pool = unrelated_to(fact, bench.others[UNRELATED])
    others, _ = bench.cases([pool[place] for place in rng.permutation(len(pool))[:_UNRELATED_PROMPTS]])
    queries, factor = [case.query for case in cases], bench.job.factor
    active = highest(activations_of(bench.network, queries, bench.budget).mean(0), len(neurons))
    columns: dict[str, Sequence[object]] = {
        "before": bench.guesses([Scaling(query) for query in queries]),
        "after": bench.guesses([Scaling(query, neurons, factor) for query in queries]),
        "random": bench.probabilities(
            [Scaling(q, random_like(neurons, bench.network.width, rng), factor) for q in queries]
        ),
        "activation": bench.probabilities([Scaling(query, active, factor) for query in queries]),
    }
    unrelated = bench.probabilities([Scaling(case.query, neurons, by) for case in others for by in (1, factor)])
    return Finding(record | {"prompts": prompt_records(cases, columns), "unrelated": unrelated})
