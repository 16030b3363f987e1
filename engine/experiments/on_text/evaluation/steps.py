"""The steps of an evaluation: for each condition, a few dozen prompts at a time, and then the loss on other text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kattr.engine.experiments.controls import random_like
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.on_text.evaluation import judges
from kattr.engine.experiments.on_text.evaluation.spec import Asked, Losses, PreparedEvaluation, Replies
from kattr.engine.experiments.on_text.steering import steering_by
from kattr.engine.experiments.sampling import chunks, joined, split_like
from kattr.engine.models.forms import Forms
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, Item, PromptSet

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_PROMPTS_A_STEP = 64
_NO_FOIL = "It has no foil to choose against."
Changed = Callable[[], AbstractContextManager[None]]


class _Prompt(NamedTuple):
    position: int
    item: Item
    fact: int


class _Reply(NamedTuple):
    text: str
    is_counted: bool
    is_cut: bool = False


def plan(bench: Bench, spec: PreparedEvaluation) -> list[Step]:
    steered = steering_by(bench, spec)
    chosen = bench.space.ravel(spec.neurons) if spec.neurons else np.zeros(0, int)
    drawn = random_like(chosen, bench.space, np.random.default_rng(spec.seed))
    facts: dict[tuple[str, ...], int] = {}
    parts = [_parts_of(each, facts) for each in bench.subjects]
    steps: list[Step] = []
    for number, condition in enumerate(spec.conditions):
        changed = partial(steered, drawn if condition.is_random else chosen, condition.dose)
        for task, own in enumerate(parts):
            steps += bench.steps_over(own, partial(_measure, bench, spec, number, task, changed))
        steps.append(partial(_losses, bench, spec, number, changed))
    return steps


def _parts_of(subject: PromptSet, facts: dict[tuple[str, ...], int]) -> list[Sequence[_Prompt]]:
    """Prompts of like length go together, so that a batch needs little padding. `facts` numbers those of all sets."""
    prompts = [
        _Prompt(position, item, facts.setdefault(item.fact_key_in(subject.kind), len(facts)))
        for position, item in enumerate(subject.items)
    ]
    return list(chunks(sorted(prompts, key=lambda each: len(each.item.prompt)), _PROMPTS_A_STEP))


def _losses(bench: Bench, spec: PreparedEvaluation, condition: int, changed: Changed) -> Finding:
    with changed():
        return Finding(Losses(condition, *bench.texts.losses(spec.stored, spec.seed)))


def _measure(
    bench: Bench,
    spec: PreparedEvaluation,
    condition: int,
    task: int,
    changed: Changed,
    parts: Sequence[Sequence[_Prompt]],
) -> list[Finding]:
    judge = spec.tasks[task].judge
    items = [each.item for each in joined(parts)]
    is_written = bench.tokeniser.causal and judge != judges.CHOICE
    with changed():
        replies = (_written if is_written else _chosen)(bench, spec, judge, items)
    return [_finding(condition, task, *pair) for pair in zip(parts, split_like(replies, parts), strict=True)]


def _finding(condition: int, task: int, prompts: Sequence[_Prompt], replies: Sequence[_Reply | str]) -> Finding:
    kept = [(prompt, reply) for prompt, reply in zip(prompts, replies, strict=True) if isinstance(reply, _Reply)]
    found = Replies(condition, task, [reply.text for _, reply in kept], [reply.is_counted for _, reply in kept])
    found.cut = [place for place, (_, reply) in enumerate(kept) if reply.is_cut]
    if condition:
        return Finding(found)
    for (position, item, fact), _ in kept:
        gives_answer = judges.has_answer(item.prompt.replace(MASK, " "), item.right_forms)
        found.asked.append(Asked(position, item.prompt, item.target, fact, gives_answer))
    return Finding(found, left_out=[each for each in replies if isinstance(each, str)])


def _written(bench: Bench, spec: PreparedEvaluation, judge: str, items: Sequence[Item]) -> list[_Reply | str]:
    """Has a causal model write its replies. A prompt that it cannot take gives the reason."""
    found: dict[int, _Reply | str] = {}
    prompts = {}
    for place, item in enumerate(items):
        try:
            token_ids = bench.tokeniser.read_unanswered(item.prompt).query.token_ids
            bench.tokeniser.check_room(len(token_ids) + spec.tokens)
            prompts[place] = token_ids
        except KattrError as error:
            found[place] = str(error)
    for place, (text, is_cut) in zip(prompts, bench.texts.continuations([*prompts.values()], spec.tokens), strict=True):
        found[place] = _Reply(text, _counts(spec, judge, items[place], text), is_cut)
    return [found[place] for place in range(len(items))]


def _chosen(bench: Bench, spec: PreparedEvaluation, judge: str, items: Sequence[Item]) -> list[_Reply | str]:
    """Has the model choose among the forms, or a masked one fill its mask, which takes no writing."""
    found: dict[int, _Reply | str] = {}
    asked = {}
    for place, item in enumerate(items):
        try:
            asked[place] = _forms_for(bench, judge, item)
        except KattrError as error:
            found[place] = str(error)
    for place, choice in zip(asked, bench.choices([*asked.values()]), strict=True):
        is_counted = choice.is_right and judge in (judges.CHOICE, judges.ANSWER)
        if judge != judges.CHOICE:
            is_counted |= _counts(spec, judge, items[place], choice.preferred)
        found[place] = _Reply(choice.preferred, is_counted)
    return [found[place] for place in range(len(items))]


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
