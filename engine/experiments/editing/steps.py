"""An edit's steps: score, measure each group of prompts with and without the overlay, and keep the edit last."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.digest import fact_hash
from kattr.engine.experiments.controls import unrelated_to, why_related
from kattr.engine.experiments.editing.spec import (
    OWN,
    PARAPHRASES,
    RELATION,
    ChangedNeurons,
    EditedGroup,
    EditedPrompt,
    Editing,
    Erasure,
    Update,
)
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.job import UNRELATED
from kattr.engine.experiments.sampling import by_fact, chunks, joined, sampled, split_like
from kattr.engine.experiments.selecting import neurons_of
from kattr.engine.models.query import Scaling
from kattr.engine.records.edits import Edit, Overlay
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case


_AWAY_FROM_OLD = 1
_TOWARDS_NEW = 8
_STEP_DIVISORS = (1, 2, 4, 8, 16, 32)
_MOST_SHARED = 0.1
_ERASED_NEURONS = 20
# The overlay, and notes on how it came about.
Made = tuple[Overlay, list[str]]


def plan_update(bench: Bench, spec: Update) -> list[Step]:
    (fact,), opening = bench.facts()
    old = _token(bench, fact, fact[0].target)
    new = _token(bench, fact, spec.to)
    if old == new:
        raise KattrError(f"This model reads '{spec.to}' as the answer that the fact has already.")
    direction = _TOWARDS_NEW * _unit_embedding(bench, new) - _AWAY_FROM_OLD * _unit_embedding(bench, old)
    make = cache(partial(_moved, bench, spec, fact, direction))
    description = f"{fact[0].fact_name}: {fact[0].target} becomes {spec.to}"
    scoring = bench.scoring_steps(fact + bench.control(RELATION))
    return [opening, *scoring, *_tests(bench, spec, fact, make), partial(_keep, bench, spec, make, description)]


def plan_erasure(bench: Bench, spec: Erasure) -> list[Step]:
    facts, opening = bench.facts()
    items = joined(facts)
    make = cache(partial(_zeroed, bench, spec, facts))
    description = f"erases '{items[0].relation or bench.subjects[0].name}', found from {counted(len(facts), 'fact')}"
    scoring = bench.scoring_steps(items)
    return [opening, *scoring, *_tests(bench, spec, items, make), partial(_keep, bench, spec, make, description)]


def _moved(bench: Bench, spec: Update, fact: list[Item], direction: np.ndarray) -> Made:
    own = neurons_of(bench, spec, fact)
    if not len(own):
        raise KattrError("The fact has no neuron at this t and P, so there is nothing to change. Lower t or P.")
    stored = by_fact(bench.control(RELATION), bench.subjects[0].kind)
    peers = [peer for peer in stored if any(bench.cache.summaries(peer))]
    if stored and not peers and bench.settings.contrasts:
        raise KattrError(
            "The relation's other facts have no foils, so the neurons that they share cannot be spared. "
            "Give them foils, or use another objective."
        )
    uses = Counter(neuron for peer in peers for neuron in neurons_of(bench, spec, peer).tolist())
    neurons = np.sort([neuron for neuron in own if uses[neuron] <= _MOST_SHARED * len(peers)]).astype(int)
    shared = f"{len(own) - len(neurons)} of the fact's {counted(len(own), 'neuron')}"
    users = f"over {_MOST_SHARED:.0%} of {counted(len(peers), 'other fact')} in its relation"
    if not len(neurons):
        raise KattrError(f"{shared} are used by {users}, so there is nothing to change. Lower t or P.")
    overlay, notes = _shifted(bench, spec, fact, neurons, direction)
    notes += [f"Left alone {shared}, which {users} use." if peers else "No other fact of its relation is scored."]
    if len(peers) < len(stored):
        notes.append(f"{counted(len(stored) - len(peers), 'other fact')} could not be scored, and took no part.")
    return overlay, notes


def _shifted(bench: Bench, spec: Update, fact: list[Item], neurons: np.ndarray, direction: np.ndarray) -> Made:
    """Returns the overlay of Dai's step, which moves each neuron in the direction that it fires in.

    Gated neurons fire up to ten times as strongly as BERT's, and the whole step can then overshoot into nonsense.
    So there it is shortened, if the new answer then clearly fares better on the fact's prompts.
    """
    cases, _ = bench.subject_cases(fact)
    vectors = bench.value_vectors(neurons)
    lengths = bench.signs(bench.firing(cases)[:, neurons]) * np.linalg.norm(vectors, axis=1)

    def overlay_for(divisor: int) -> Overlay:
        return Overlay(neurons, vectors + lengths[:, None] * direction / divisor)

    def success(divisor: int) -> tuple[int, float]:
        asked = [Scaling(bench.tokeniser.encode(case.item.prompt, spec.to)) for case in cases]
        with bench.overlaid(overlay_for(divisor)):
            first_choices = [each.probability for each in bench.answer_stats(asked) if each.rank == 1]
        return len(first_choices), round(sum(first_choices) / len(cases), 1)

    divisor = max(_STEP_DIVISORS, key=success) if bench.network.gated else 1
    notes = [f"Dai's whole step overshoots here, so the edit takes 1/{divisor} of it."] if divisor > 1 else []
    return overlay_for(divisor), notes


def _zeroed(bench: Bench, spec: Erasure, facts: list[list[Item]]) -> Made:
    # The neurons are counted in order of rank, so that among equally frequent ones the stronger come first.
    ranked = sorted(pair for fact in facts for pair in enumerate(neurons_of(bench, spec, fact).tolist()))
    common = [neuron for neuron, _ in Counter(neuron for _, neuron in ranked).most_common(_ERASED_NEURONS)]
    if not common:
        raise KattrError("No fact has a neuron at this t and P, so there is nothing to erase. Lower one of them.")
    overlay = Overlay(np.sort(common), np.zeros((len(common), bench.network.hidden), np.float32))
    too_few = len(common) < _ERASED_NEURONS
    return overlay, [f"The facts have only {counted(len(common), 'neuron')}."] if too_few else []


def _tests(bench: Bench, spec: Editing, own: list[Item], make: Callable[[], Made]) -> list[Step]:
    kind = bench.subjects[0].kind
    edited = {item.fact_key_in(kind) for item in own}
    groups = {OWN: own} | {role: bench.control(role) for role in bench.controls}
    groups[PARAPHRASES] = [item for item in groups[PARAPHRASES] if item.fact_key_in(kind) in edited]
    groups[UNRELATED], notes = _unrelated(bench, spec, own)
    steps = joined(
        bench.steps_over(list(chunks(items)), partial(_test, bench, spec, make, name)) for name, items in groups.items()
    )
    return [*steps, partial(Finding, notes=notes)] if notes else steps


def _unrelated(bench: Bench, spec: Editing, own: list[Item]) -> tuple[list[Item], list[str]]:
    """Returns the unrelated prompts to test for damage, and notes. Built-in facts stand in for an unfit set."""
    chosen = bench.control(UNRELATED)
    sample = joined(sampled(by_fact(unrelated_to(own, chosen)), spec.limit, spec.seed))
    if _cases(bench, spec, UNRELATED, sample)[0]:
        return sample, []
    reason = "No prompt of the unrelated set can show damage." if sample else why_related(own, chosen)
    return unrelated_to(own, assorted_facts().items), [f"{reason} The built-in unrelated facts stand in for it."]


def _test(
    bench: Bench, spec: Editing, make: Callable[[], Made], group: str, parts: Sequence[Sequence[Item]]
) -> list[Finding]:
    by_part, left_out = zip(*(_cases(bench, spec, group, part) for part in parts), strict=True)
    cases = joined(by_part)
    answers = [[Scaling(case.query) for case in cases]]
    if isinstance(spec, Update) and group in (OWN, PARAPHRASES):
        answers.append([Scaling(bench.tokeniser.encode(case.item.prompt, spec.to)) for case in cases])
    columns = []
    for scalings in answers:
        columns.append(bench.answer_stats(scalings))
        with bench.overlaid(make()[0]):
            columns.append(bench.answer_stats(scalings))
    rows = zip(cases, *columns, strict=True)
    prompts = [EditedPrompt(case.item.prompt, case.item.target, *stats) for case, *stats in rows]
    for prompt, case in zip(prompts, cases, strict=True):
        prompt.fact = f"{fact_hash(case.item.fact_key_in(bench.subjects[0].kind)):x}"
    found = zip(split_like(prompts, by_part), left_out, strict=True)
    return [Finding(EditedGroup(group, own), left_out=reasons) for own, reasons in found]


def _cases(bench: Bench, spec: Editing, group: str, items: Sequence[Item]) -> tuple[list[Case], list[str]]:
    helped = [item for item in items if isinstance(spec, Update) and spec.helps(group, item.target)]
    cases, reasons = bench.cases([item for item in items if item not in helped])
    why = "Another fact's answer is {} already, so the edit cannot damage it."
    return cases, [why.format(item.target) for item in helped] + reasons


def _keep(bench: Bench, spec: Editing, make: Callable[[], Made], description: str) -> Finding:
    overlay, notes = make()
    source = bench.source
    edit = Edit(spec.name, source.name, source.original.identity, description, bench.run.id, overlay)
    if earlier := source.edit:
        edit = replace(edit, overlay=overlay.over(earlier.overlay), description=f"{earlier.description}; {description}")
    keep = partial(bench.store.edits.add, edit, source.original)
    return Finding(ChangedNeurons(bench.space.neurons(overlay.neurons)), notes, keep=keep)


def _token(bench: Bench, fact: Sequence[Item], answer: str) -> int:
    """Returns the answer's one token, as most of the fact's prompts spell it."""
    cases, reasons = bench.cases([replace(item, target=answer) for item in fact])
    if not cases:
        raise KattrError(reasons[0])
    [(pieces, _)] = Counter(case.query.answers[0] for case in cases).most_common(1)
    if len(pieces) > 1:
        spelling = " ".join(bench.tokeniser.spell(pieces))
        raise KattrError(f"An update needs answers of one token, and '{answer}' reads as {spelling}.")
    return pieces[0]


def _unit_embedding(bench: Bench, token: int) -> np.ndarray:
    embedding = bench.word_vector(token)
    if len(embedding) != bench.network.hidden:
        raise KattrError("This model's embeddings and value vectors differ in size, so a fact cannot be updated.")
    return embedding / np.linalg.norm(embedding)
