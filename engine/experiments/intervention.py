"""What suppressing or amplifying some neurons did, beside the three controls."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.data import Chart, Series, Table, ViewData
from kattr.engine.analysis.view import NothingToShow
from kattr.engine.experiments.findings import before_and_after, change, effect, mean, notes_on, records_with
from kattr.engine.experiments.job import Experiment, Job, neuron_names
from kattr.prompts.display import counted
from kattr.store.findings import Record

SUPPRESS, AMPLIFY = 0, 2
_CONDITIONS = {
    "chosen": "these neurons",
    "random": "random neurons",
    "activation": "most active neurons",
    "unrelated": "on unrelated facts",
}
_RESAMPLES = 1000
_FEWEST_FACTS_FOR_INTERVAL = 5


def report(job: Job, records: Sequence[Record]) -> ViewData:
    everything = records_with("fact", records)
    facts = [fact for fact in everything if fact["neurons"]]
    if not facts:
        raise NothingToShow("No fact has a neuron at this t and P. Lower one of them, or pick neurons.")
    pairs = {name: [_pairs(fact, name) for fact in facts] for name in _CONDITIONS}
    rows = [_condition(name, by_fact, job.seed) for name, by_fact in pairs.items()]
    own, random, active, unrelated = (row["effect"] for row in rows)
    verb = "Suppressing" if job.factor == SUPPRESS else "Amplifying"
    reading = (
        f"{verb} them changes the probability by {change(own)}. Controls: random {change(random)}, "
        f"most active {change(active)}, unrelated facts {change(unrelated)}."
    )
    series = tuple(
        Series.of(when, [np.nan if row[f"p_{when}"] is None else row[f"p_{when}"] for row in rows])
        for when in ("before", "after")
    )
    chart = Chart(
        "effect",
        f"{verb} neurons",
        "condition",
        "mean probability",
        tuple(_CONDITIONS.values()),
        series,
        reading,
        "bar",
    )
    conditions = Table.of_rows(
        "conditions", "Effects", rows, f"{_FEWEST_FACTS_FOR_INTERVAL} facts or more give a 95% interval."
    )
    prompts = [prompt for fact in facts for prompt in fact["prompts"]]
    per_fact = mean([len(fact["neurons"]) for fact in everything])
    notes = notes_on(records)
    if len(everything) > len(facts):
        notes.append(f"Left out {counted(len(everything) - len(facts), 'fact')} with no neuron.")
    if unrelated is None:
        notes.append("No unrelated fact could be measured; choose another set of them.")
    summary = {
        "effect": own,
        "controls": {"random": random, "activation": active, "unrelated": unrelated},
        "factor": job.factor,
        "facts": len(facts),
        "neurons_per_fact": per_fact,
        "prompts": prompts,
    }
    panels = (
        chart,
        Table.of_rows("prompts", "Prompts", [*map(before_and_after, prompts)]),
        _neurons(facts),
        _facts(facts),
        conditions,
    )
    caption = f"{counted(len(facts), 'fact')}, {counted(len(prompts), 'prompt')} · neurons per fact: {per_fact:.3g}"
    return ViewData(panels, conditions, caption, tuple(notes), summary=summary)


def _pairs(fact: Record, condition: str) -> np.ndarray:
    """[prompts, 2]: the probability before and after."""
    if condition == "unrelated":
        return np.array(fact["unrelated"]).reshape(-1, 2)
    after = [p["after"]["probability"] if condition == "chosen" else p[condition] for p in fact["prompts"]]
    return np.column_stack([[prompt["before"]["probability"] for prompt in fact["prompts"]], after])


def _condition(name: str, by_fact: list[np.ndarray], seed: int) -> dict:
    before, after = np.concatenate(by_fact).T.tolist()
    sums = np.array([each.sum(0) for each in by_fact if each[:, 0].sum() > 0])
    low = high = None
    if len(sums) >= _FEWEST_FACTS_FOR_INTERVAL:
        drawn = np.random.default_rng(seed).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), _RESAMPLES) @ sums
        low, high = np.percentile(drawn[:, 1] / drawn[:, 0] - 1, [2.5, 97.5])
    numbers = {"effect": effect(before, after), "low": low, "high": high}
    return {"condition": name, **numbers, "p_before": mean(before), "p_after": mean(after), "n": len(before)}


def _facts(facts: Sequence[Record]) -> Table:
    rows = [
        {"fact": fact["fact"]}
        | {name: effect(*_pairs(fact, name).T.tolist()) for name in _CONDITIONS}
        | {"neurons": neuron_names(fact["neurons"])}
        for fact in facts
    ]
    return Table.of_rows("facts", "Effect by fact", rows)


def _neurons(facts: Sequence[Record]) -> Table:
    uses = Counter((layer, index) for fact in facts for layer, index in fact["neurons"])
    rows = [{"layer": layer, "index": index, "facts": count} for (layer, index), count in uses.most_common()]
    return Table.of_rows("neurons", "The neurons", rows)


EXPERIMENT = Experiment("intervention", report)
