"""The steps of an evaluation: for each condition, a few dozen prompts at a time, and then the loss on other text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kattr.engine.experiments.controls import notes_on_overlap, random_like
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.on_text.evaluation import judges
from kattr.engine.experiments.on_text.evaluation.spec import Asked, Losses, PreparedEvaluation, Replies
from kattr.engine.experiments.on_text.steering import steering_by
from kattr.engine.experiments.sampling import chunks, joined, split_like
from kattr.engine.models.forms import Forms
from kattr.engine.records.results import Choice
from kattr.engine.records.space import noun_of
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, Item, PromptSet

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_PROMPTS_A_STEP = 64
_NO_FOIL = "It has no foil to choose against."
_UNBEATABLE = "In some prompts the answer begins with the tokens of a foil, as 10 may with 1, and so cannot beat it."
Changed = Callable[[], AbstractContextManager[None]]


class _Prompt(NamedTuple):
    position: int
    item: Item
    fact: int


class _Reply(NamedTuple):
    text: str
    is_counted: bool
    is_cut: bool = False
    may_echo: bool = False
    cannot_win: bool = False


def plan(bench: Bench, spec: PreparedEvaluation) -> list[Step]:
    steered = steering_by(bench, spec)
    space = bench.space_of(spec.neurons)
    chosen = space.ravel(spec.neurons)
    drawn = random_like(chosen, space, np.random.default_rng(spec.seed))
    facts: dict[tuple[str, ...], int] = {}
    parts = [_parts_of(each, facts) for each in bench.subjects]
    notes = notes_on_overlap(chosen, drawn, noun_of(spec.neurons))
    steps: list[Step] = []
    for number, condition in enumerate(spec.conditions):
        changed = partial(steered, drawn if condition.is_random else chosen, condition.dose)
        for task, own in enumerate(parts):
            steps += bench.steps_over(own, partial(_measure, bench, spec, number, task, changed))
        steps.append(partial(_losses, bench, spec, number, changed, notes))
    return steps


def _parts_of(subject: PromptSet, facts: dict[tuple[str, ...], int]) -> list[Sequence[_Prompt]]:
    """Prompts of like length go together, so that a batch needs little padding. `facts` numbers those of all sets."""
    prompts = [
        _Prompt(position, item, facts.setdefault(item.fact_key_in(subject.kind), len(facts)))
        for position, item in enumerate(subject.items)
    ]
    return list(chunks(sorted(prompts, key=lambda each: len(each.item.prompt)), _PROMPTS_A_STEP))


def _losses(bench: Bench, spec: PreparedEvaluation, condition: int, changed: Changed, notes: list[str]) -> Finding:
    with changed():
        return Finding(Losses(condition, *bench.texts.losses(spec.stored, spec.seed)), notes)


def _measure(
    bench: Bench,
    spec: PreparedEvaluation,
    condition: int,
    task: int,
    changed: Changed,
    parts: Sequence[Sequence[_Prompt]],
) -> list[Finding]:
    prompts = joined(parts)
    judged = [(each.item, _judge_of(spec.tasks[task].judge, each.item)) for each in prompts]
    found: dict[int, _Reply | str] = {}
    to_write: dict[int, tuple[int, ...]] = {}
    to_choose: dict[int, Forms] = {}
    for place, (item, judge) in enumerate(judged):
        try:
            if bench.tokeniser.causal and judge != judges.CHOICE:
                to_write[place] = _tokens_to_continue(bench, item, spec.tokens)
            else:
                to_choose[place] = _forms_for(bench, judge, item)
        except KattrError as error:
            found[place] = str(error)
    with changed():
        written = bench.texts.continuations([*to_write.values()], spec.tokens) if to_write else []
        chosen = bench.choices([*to_choose.values()])
    opening = bench.settings.opening
    for place, (text, is_cut) in zip(to_write, written, strict=True):
        found[place] = _written(spec, *judged[place], text, is_cut, opening)
    for (place, forms), choice in zip(to_choose.items(), chosen, strict=True):
        found[place] = _chosen(spec, *judged[place], choice, bench.tokeniser.causal and forms.has_unbeatable_foil)
    replies = split_like((found[place] for place in range(len(prompts))), parts)
    return [_finding(condition, task, *pair) for pair in zip(parts, replies, strict=True)]


def _judge_of(judge_of_set: str, item: Item) -> str:
    if judge_of_set == judges.EITHER:
        return judges.CHOICE if item.wrong_forms else judges.ANSWER
    return judge_of_set


def _finding(condition: int, task: int, prompts: Sequence[_Prompt], replies: Sequence[_Reply | str]) -> Finding:
    kept = [(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True) if isinstance(reply, _Reply)]
    own = [reply for _, reply in kept]
    found = Replies(condition, task, [each.text for each in own], [each.is_counted for each in own])
    found.cut = [place for place, each in enumerate(own) if each.is_cut]
    found.looping = [place for place, each in enumerate(own) if each.is_counted and judges.is_looping(each.text)]
    if condition:
        return Finding(found)
    found.asked = [Asked(at, item.prompt, item.target, fact, reply.may_echo) for (at, item, fact), reply in kept]
    notes = [_UNBEATABLE] if any(each.cannot_win for each in own) else []
    return Finding(found, notes, [each for each in replies if isinstance(each, str)])


def _tokens_to_continue(bench: Bench, item: Item, tokens: int) -> tuple[int, ...]:
    token_ids = bench.tokeniser.read_unanswered(item.prompt).query.token_ids
    bench.tokeniser.check_room(len(token_ids) + tokens)
    return token_ids


def _written(spec: PreparedEvaluation, item: Item, judge: str, text: str, is_cut: bool, opening: str) -> _Reply:
    is_counted = _counts(spec, judge, item, text)
    if judge != judges.ANSWER:
        return _Reply(text, is_counted)
    may_echo = judges.has_answer(f"{item.prompt} {opening}".replace(MASK, " "), item.right_forms)
    return _Reply(text, is_counted, is_cut and not is_counted, may_echo)


def _chosen(spec: PreparedEvaluation, item: Item, judge: str, choice: Choice, cannot_win: bool) -> _Reply:
    """The reply is the likeliest form, or what a masked model fills its mask with."""
    is_counted = choice.is_right and judge in (judges.CHOICE, judges.ANSWER)
    if judge != judges.CHOICE:
        is_counted |= _counts(spec, judge, item, choice.preferred)
    return _Reply(choice.preferred, is_counted, cannot_win=cannot_win)


def _forms_for(bench: Bench, judge: str, item: Item) -> Forms:
    if judge == judges.CHOICE and not item.wrong_forms:
        raise KattrError(_NO_FOIL)
    if judge == judges.CHOICE:
        return Forms.of(bench.tokeniser, item)
    return Forms.of(bench.tokeniser, item.with_forms(item.aliases if judge == judges.ANSWER else (), ()))


def _counts(spec: PreparedEvaluation, judge: str, item: Item, reply: str) -> bool:
    if judge == judges.LANGUAGE:
        return judges.is_in_language(reply, spec.language)
    if judge == judges.PATTERN:
        return bool(judges.checked_pattern(spec.pattern).search(reply))
    return judges.has_answer(reply, item.right_forms)
