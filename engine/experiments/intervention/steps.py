"""The steps of an intervention: they score all facts, and then measure one fact each."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from kattr.engine.experiments.controls import notes_on_overlap, random_like, unrelated_to, why_related
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.intervention.spec import (
    CONDITIONS,
    IntervenedFact,
    IntervenedPrompt,
    Intervention,
    Margins,
)
from kattr.engine.experiments.intervention.transfer import matched, transfer_of
from kattr.engine.experiments.job import SOURCE, UNRELATED
from kattr.engine.experiments.sampling import joined, split_like
from kattr.engine.experiments.selecting import dai_neurons_of, neurons_of
from kattr.engine.models.forms import Forms
from kattr.engine.models.query import Scaling
from kattr.engine.records.space import are_heads, noun_of
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench, Case


_UNRELATED_PROMPTS = 8


class _Chosen(NamedTuple):
    neurons: np.ndarray
    source: Sequence[Item] = ()  # the prompts that chose them, in a transfer
    of_other_fact: np.ndarray | None = None


def plan(bench: Bench, spec: Intervention) -> list[Step]:
    is_transfer = SOURCE in bench.controls
    facts = bench.all_facts()
    kind = bench.subjects[0].kind
    steps: list[Step] = []
    if is_transfer:
        found = matched(facts, bench.control(SOURCE), kind)
        if unmatched := found.count(None):
            steps.append(partial(Finding, notes=[f"Left out {counted(unmatched, 'fact')} that the other set lacks."]))
        facts = [fact for fact, own in zip(facts, found, strict=True) if own]
    facts, opening = bench.sample(facts)
    steps.insert(0, opening)
    sources: Sequence[Sequence[Item]] = facts
    if is_transfer:
        found = matched(facts, bench.control(SOURCE), kind)
        transfer = transfer_of([own for own in found if own], bench.control(SOURCE), kind, bench.random())
        sources = transfer.sources
    dai = cache(partial(dai_neurons_of, bench, sources))

    def selected(place: int) -> np.ndarray:
        return dai()[place] if spec.dai else neurons_of(bench, spec, sources[place])

    def chosen(place: int) -> _Chosen:
        if not is_transfer:
            return _Chosen(bench.space_of(spec.neurons).ravel(spec.neurons) if spec.neurons else selected(place))
        other = transfer.others[place]
        if other is None:
            return _Chosen(selected(place), sources[place])
        # The control must not vanish because the model gets the other fact wrong.
        regardless = replace(bench, sampling=msgspec.structs.replace(spec, known_only=False))
        of_other = dai()[other] if spec.dai else neurons_of(regardless, spec, sources[other])
        return _Chosen(selected(place), sources[place], of_other if len(of_other) else None)

    def step(place: int) -> Finding:
        return _measure(bench, spec, facts[place], chosen(place), bench.random(place))

    scoring = [] if spec.neurons else bench.scoring_steps(joined(sources))
    return [*steps, *scoring, *(partial(step, place) for place in range(len(facts)))]


def _measure(
    bench: Bench, spec: Intervention, fact: Sequence[Item], chosen: _Chosen, rng: np.random.Generator
) -> Finding:
    neurons = chosen.neurons
    space = bench.space_of(spec.neurons)
    of_heads = are_heads(spec.neurons)
    scaled = partial(Scaling, factor=spec.scale, of_heads=of_heads)
    cases, left_out = bench.subject_cases(fact)
    if not cases:
        return Finding(left_out=left_out)
    name = fact[0].fact_name
    if not len(neurons):
        return Finding(IntervenedFact(name, ()), left_out=left_out)

    # These are drawn first, so that any choice of neurons meets the same unrelated prompts.
    pool = unrelated_to(fact, bench.control(UNRELATED))
    others, _ = bench.cases([pool[place] for place in rng.permutation(len(pool))[:_UNRELATED_PROMPTS]])
    unrelated = bench.probabilities(
        [scaled(case.query, neurons, factor=by) for case in others for by in (1, spec.scale)]
    )

    active = bench.most_active(bench.activations(cases, of_heads).mean(0), len(neurons))
    before = [Scaling(case.query) for case in cases]
    after = [scaled(case.query, neurons) for case in cases]
    drawn = [random_like(neurons, space, rng) for _ in cases]
    at_random = [scaled(case.query, own) for case, own in zip(cases, drawn, strict=True)]
    most_active = [scaled(case.query, active) for case in cases]
    of_other = chosen.of_other_fact
    as_other = [] if of_other is None else [scaled(case.query, of_other) for case in cases]
    conditions = list(zip(*filter(None, (before, after, at_random, most_active, as_other)), strict=True))
    columns = zip(
        cases,
        bench.answer_stats(before),
        bench.answer_stats(after),
        bench.probabilities(at_random),
        bench.probabilities(most_active),
        _margins(bench, cases, conditions),
        bench.probabilities(as_other) if as_other else [None for _ in cases],
        strict=True,
    )
    prompts = tuple(IntervenedPrompt(case.item.prompt, case.item.target, *rest) for case, *rest in columns)
    notes = [] if pool else [why_related(fact, bench.control(UNRELATED))]
    notes += notes_on_overlap(neurons, drawn[0], noun_of(spec.neurons))
    answers_there = {case.query.answers for case in bench.cases(chosen.source)[0]}
    same_answer = any(case.query.answers in answers_there for case in cases) if chosen.source else None
    measured = IntervenedFact(name, space.units(neurons), prompts, tuple(unrelated), same_answer)
    return Finding(measured, notes, left_out)


def _margins(bench: Bench, cases: Sequence[Case], conditions: Sequence[Sequence[Scaling]]) -> list[Margins | None]:
    """Returns each case's margins under its conditions, or None if it has no foil that the model can tell apart."""
    asked: dict[int, Forms] = {}
    for place, case in enumerate(cases):
        if case.item.wrong_forms:
            with suppress(KattrError):
                asked[place] = bench.forms_of(case.item)
    forms = [own for place, own in asked.items() for _ in conditions[place]]
    choices = bench.choices(forms, joined(conditions[place] for place in asked))
    found: list[Margins | None] = [None] * len(cases)
    for place, own in zip(asked, split_like(choices, (conditions[place] for place in asked)), strict=True):
        margins: list[Any] = [each.margin for each in own]
        right = [each.is_right for each in own] if cases[place].item.has_several_forms else []
        found[place] = Margins(**dict(zip(CONDITIONS, margins, strict=False)), right=right)
    return found
