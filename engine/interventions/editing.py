"""Dai's two edits: moving a fact's value vectors towards a new answer, and zeroing a relation's."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kattr.engine.experiments.editing import OWN, PARAPHRASES, RELATION, UNRELATED
from kattr.engine.experiments.job import by_fact, sampled
from kattr.engine.interventions.bench import Bench, Finding, Step, chunks, prompt_records
from kattr.engine.interventions.controls import unrelated_to
from kattr.engine.interventions.scaling import Scaling
from kattr.engine.interventions.selecting import neurons_of
from kattr.engine.models.overlay import overlaid
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.store.edits import Edit, Overlay

_AWAY_FROM_OLD, _TOWARDS_NEW = 1, 8
_MOST_SHARED = 0.1
_ERASED_NEURONS = 20
# The overlay, and notes on how it came about.
Made = tuple[Overlay, list[str]]


def plan_update(bench: Bench) -> list[Step]:
    (fact,), opening = bench.facts()
    old, new = (_token(bench, fact, answer) for answer in (fact[0].target, bench.job.answer))
    if old == new:
        raise KattrError(f"This model reads '{bench.job.answer}' as the answer that the fact has already.")
    direction = _TOWARDS_NEW * _unit_embedding(bench, new) - _AWAY_FROM_OLD * _unit_embedding(bench, old)

    def make() -> Made:
        own, peers = neurons_of(bench, fact), by_fact(bench.others[RELATION])
        uses = Counter(neuron for peer in peers for neuron in neurons_of(bench, peer).tolist())
        neurons = np.sort([neuron for neuron in own if uses[neuron] <= _MOST_SHARED * len(peers)]).astype(int)
        shared = f"{len(own) - len(neurons)} of the fact's {counted(len(own), 'neuron')}"
        why = f"over {_MOST_SHARED:.0%} of {counted(len(peers), 'other fact')} in its relation"
        if not len(neurons):
            found = f"{shared} are used by {why}" if len(own) else "The fact has no neuron at this t and P"
            raise KattrError(f"{found}, so there is nothing to change. Lower t or P.")
        vectors = _value_vectors(bench, neurons)
        overlay = Overlay(neurons, vectors + np.linalg.norm(vectors, axis=1, keepdims=True) * direction)
        return overlay, [
            f"Left alone {shared}, which {why} use." if peers else "No other fact of its relation is stored."
        ]

    description = f"{fact[0].fact_name}: {fact[0].target} becomes {bench.job.answer}"
    return [
        opening,
        *bench.scoring_steps(fact + bench.others[RELATION]),
        *_trial(bench, fact, cache(make), description),
    ]


def plan_erasure(bench: Bench) -> list[Step]:
    facts, opening = bench.facts()
    items = [item for fact in facts for item in fact]

    def make() -> Made:
        # Counting by rank, so that among equally frequent neurons the stronger come first.
        ranked = sorted((rank, n) for fact in facts for rank, n in enumerate(neurons_of(bench, fact).tolist()))
        common = Counter(neuron for _, neuron in ranked).most_common(_ERASED_NEURONS)
        if not common:
            raise KattrError("No fact has a neuron at this t and P, so there is nothing to erase. Lower one of them.")
        overlay = Overlay(np.sort([n for n, _ in common]), np.zeros((len(common), bench.network.hidden), np.float32))
        return overlay, [f"The facts have only {counted(len(common), 'neuron')}."] * (len(common) < _ERASED_NEURONS)

    description = f"erases '{items[0].relation or bench.run.set_names[0]}', found from {counted(len(facts), 'fact')}"
    return [opening, *bench.scoring_steps(items), *_trial(bench, items, cache(make), description)]


def _trial(bench: Bench, own: list[Item], make: Callable[[], Made], description: str) -> list[Step]:
    """Measures each group of prompts with and without the overlay, and keeps the edit last."""

    def measure(group: str, items: Sequence[Item]) -> Finding:
        cases, left_out = bench.cases(items)
        answers = {"": [Scaling(case.query) for case in cases]}
        if bench.job.answer and group in (OWN, PARAPHRASES):
            answers["new_"] = [Scaling(bench.encoder.encode(case.item.prompt, bench.job.answer)) for case in cases]
        columns = {f"{name}before": bench.guesses(scalings) for name, scalings in answers.items()}
        with overlaid(bench.network, make()[0]):
            columns |= {f"{name}after": bench.guesses(scalings) for name, scalings in answers.items()}
        return Finding({"group": group, "prompts": prompt_records(cases, columns), "left_out": left_out})

    def keep() -> Finding:
        (overlay, notes), checkpoint = make(), bench.checkpoint
        edit = Edit(bench.job.edit, checkpoint.name, checkpoint.original.identity, description, bench.run.id, overlay)
        if earlier := checkpoint.edit:
            edit = replace(
                edit, overlay=overlay.over(earlier.overlay), description=f"{earlier.description}; {description}"
            )
        return Finding({"neurons": bench.named(overlay.neurons), "notes": notes}, edit)

    others = sampled(by_fact(unrelated_to(own, bench.others[UNRELATED])), bench.job.limit, bench.job.seed)
    groups = {OWN: own} | bench.others | {UNRELATED: [item for fact in others for item in fact]}
    return [*(partial(measure, name, part) for name, items in groups.items() for part in chunks(items)), keep]


def _token(bench: Bench, fact: Sequence[Item], answer: str) -> int:
    """The answer as most of the fact's prompts spell it."""
    cases, reasons = bench.cases([replace(item, target=answer) for item in fact])
    if not cases:
        raise KattrError(reasons[0])
    [(pieces, _)] = Counter(case.query.answers[0] for case in cases).most_common(1)
    if len(pieces) > 1:
        spelling = " ".join(bench.encoder.spell(pieces))
        raise KattrError(f"An update needs answers of one token, and '{answer}' reads as {spelling}.")
    return pieces[0]


def _unit_embedding(bench: Bench, token: int) -> np.ndarray:
    embedding = bench.network.unembedding.weight[token].float().cpu().numpy()
    if len(embedding) != bench.network.hidden:
        raise KattrError("This model's embeddings and value vectors differ in size, so a fact cannot be updated.")
    return embedding / np.linalg.norm(embedding)


def _value_vectors(bench: Bench, neurons: np.ndarray) -> np.ndarray:
    columns = [bench.network.value_vectors(layer)[:, index] for layer, index in bench.named(neurons)]
    return np.stack([column.float().cpu().numpy() for column in columns])
