"""Dai et al.'s two edits, which change the neurons that attribution selects."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.experiments.editing.rewrites import Fact, Rewrite
from kattr.engine.experiments.selecting import neurons_of
from kattr.engine.experiments.spec import Selecting
from kattr.engine.models.query import Scaling
from kattr.engine.records.edits import Overlay, Shift
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case

_AWAY_FROM_OLD = 1
_TOWARDS_NEW = 8
_STEP_DIVISORS = (1, 2, 4, 8, 16, 32)
_MOST_SHARED = 0.1
_ERASED_NEURONS = 20


def direction_of(bench: Bench, rewrite: Rewrite) -> np.ndarray:
    """Returns the direction from the old answer's embedding to the new one's. Raises unless each is one token."""
    old, new = (_token(bench, rewrite.own, answer) for answer in (rewrite.own[0].target, rewrite.new))
    return _TOWARDS_NEW * _unit_embedding(bench, new) - _AWAY_FROM_OLD * _unit_embedding(bench, old)


def _neurons_to_move(bench: Bench, spec: Selecting, rewrite: Rewrite) -> tuple[np.ndarray, list[str]]:
    """Returns the fact's neurons, less those that its relation shares, and notes."""
    own = neurons_of(bench, spec, rewrite.own)
    if not len(own):
        raise KattrError("The fact has no neuron at this t and P, so there is nothing to change. Lower t or P.")
    peers = [peer for peer in rewrite.spared if any(bench.cache.summaries(peer))]
    if rewrite.spared and not peers and bench.settings.contrasts:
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
    notes = [f"Left alone {shared}, which {users} use." if peers else "No other fact of its relation is scored."]
    if unscored := len(rewrite.spared) - len(peers):
        notes.append(f"{counted(unscored, 'other fact')} could not be scored, and took no part.")
    return neurons, notes


def moved(bench: Bench, spec: Selecting, rewrite: Rewrite, under: Overlay) -> tuple[Shift, list[str]]:
    """Returns Dai's update on top of an overlay, and notes. The neurons are selected on the model without that."""
    direction = direction_of(bench, rewrite)
    neurons, notes = _neurons_to_move(bench, spec, rewrite)
    cases, _ = bench.subject_cases(rewrite.own)
    with bench.overlaid(under):
        shift, divisor = _step(bench, cases, rewrite.new, neurons, direction)
    if divisor > 1:
        notes.append(f"Dai's whole step overshoots here, so the edit takes 1/{divisor} of it.")
    return shift, notes


def _step(
    bench: Bench, cases: Sequence[Case], new: str, neurons: np.ndarray, direction: np.ndarray
) -> tuple[Shift, int]:
    """Moves each neuron in the direction that it fires in. Also returns what the whole step was divided by.

    Gated neurons fire up to ten times as strongly as BERT's, and the whole step can then overshoot into nonsense.
    So there it is shortened, if the new answer then clearly fares better on the fact's prompts.
    """
    lengths = bench.signs(bench.firing(cases)[:, neurons]) * np.linalg.norm(bench.value_vectors(neurons), axis=1)

    def step(divisor: int) -> Shift:
        return Shift.of(neurons, lengths, direction / divisor)

    def success(divisor: int) -> tuple[int, float]:
        asked = [Scaling(bench.tokeniser.encode(case.item.prompt, new)) for case in cases]
        with bench.overlaid(Overlay(shifts=(step(divisor),))):
            first_choices = [each.probability for each in bench.answer_stats(asked) if each.rank == 1]
        return len(first_choices), round(sum(first_choices) / len(cases), 1)

    divisor = max(_STEP_DIVISORS, key=success) if bench.network.gated else 1
    return step(divisor), divisor


def zeroed(bench: Bench, spec: Selecting, facts: Sequence[Fact]) -> tuple[Overlay, list[str]]:
    # The neurons are counted in order of rank, so that among equally frequent ones the stronger come first.
    ranked = sorted(pair for fact in facts for pair in enumerate(neurons_of(bench, spec, fact).tolist()))
    common = [neuron for neuron, _ in Counter(neuron for _, neuron in ranked).most_common(_ERASED_NEURONS)]
    if not common:
        raise KattrError("No fact has a neuron at this t and P, so there is nothing to erase. Lower one of them.")
    overlay = Overlay(np.sort(common), np.zeros((len(common), bench.network.hidden), np.float32))
    too_few = len(common) < _ERASED_NEURONS
    return overlay, [f"The facts have only {counted(len(common), 'neuron')}."] if too_few else []


def _token(bench: Bench, fact: Fact, answer: str) -> int:
    """Returns the answer's one token, as most of the fact's prompts spell it."""
    cases, reasons = bench.cases([replace(item, target=answer) for item in fact])
    if not cases:
        raise KattrError(reasons[0])
    [(pieces, _)] = Counter(case.query.answers[0] for case in cases).most_common(1)
    if len(pieces) > 1:
        spelling = " ".join(bench.tokeniser.spell(pieces))
        raise KattrError(f"Dai's way needs answers of one token, and '{answer}' reads as {spelling}.")
    return pieces[0]


def _unit_embedding(bench: Bench, token: int) -> np.ndarray:
    embedding = bench.word_vector(token)
    if len(embedding) != bench.network.hidden:
        raise KattrError("This model's embeddings and value vectors differ in size, so Dai's way cannot be used.")
    return embedding / np.linalg.norm(embedding)
