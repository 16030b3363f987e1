"""Settles an evaluation's prompts and each set's judge, before any worker has it."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.experiments.on_text.evaluation.judges import ANSWER, CHOICE, EITHER, LANGUAGE, PATTERN
from kattr.engine.experiments.on_text.evaluation.spec import AUTO, Evaluation, PreparedEvaluation, Task
from kattr.engine.experiments.on_text.steering import with_texts_and_scan
from kattr.engine.experiments.sampling import by_fact, joined, sampled
from kattr.engine.records.sets import StoredSet, title_of
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.source import located
from kattr.prompts.items import MAX_ITEMS, MAX_NAME_LENGTH, STAND_IN, Item, PromptSet, make_item, make_set
from kattr.prompts.texts import group_names, texts_in_file

_TEXTS_OF_THE_LOSS = 100


def prepare(spec: Evaluation, context: Context) -> Prepared:
    if both := next((each.name for each in spec.unrelated if each in spec.sets), None):
        raise KattrError(f"'{both}' is given both as a set to evaluate and as an unrelated one.")
    if spec.language and context.model and not context.model.causal:
        raise KattrError("A masked model only fills its mask, and the language of a word or two cannot be told.")
    digest = hashlib.sha256()
    tasks = []
    subjects = []
    for whole, stored in _sets_of(spec, context):
        is_cost = stored in spec.unrelated
        tasks.append(Task(whole.name, _judge_of(whole, spec, is_cost), len(whole.items), is_cost))
        part = _sample_of(whole, spec)
        subjects.append(stored if stored and part is whole else context.store.sets.freeze(part))
        digest.update(repr((part.kind, part.items)).encode())
    spec = with_texts_and_scan(spec, context, _TEXTS_OF_THE_LOSS)
    name = f"evaluate {title_of([each.name for each in tasks if not each.is_cost])}"
    return Prepared(name, PreparedEvaluation.prepared(spec, tasks=tuple(tasks), digest=digest.hexdigest()), subjects)


def _sets_of(spec: Evaluation, context: Context) -> Iterator[tuple[PromptSet, StoredSet | None]]:
    """Yields the prompts of each file and set, with the set as it is stored."""
    paths = [Path(each) for each in spec.sets if isinstance(each, str)]
    if paths and not (spec.language or spec.pattern):
        raise KattrError(
            f"A file gives prompts without answers, so it needs --language or --pattern. "
            f"If {paths[0].name} has answers, import it as a set: 'kattr sets import'."
        )
    for path, name in zip(paths, group_names(paths), strict=True):
        yield make_set(name[-MAX_NAME_LENGTH:], _prompts_in(path, context), "questions"), None
    for stored in dict.fromkeys([*spec.sets, *spec.unrelated]):
        if isinstance(stored, StoredSet):
            yield context.store.sets.load(stored), stored


def _prompts_in(path: Path, context: Context) -> list[Item]:
    texts = [each.text for each in islice(texts_in_file(path), MAX_ITEMS + 1)]
    continues = not context.model or context.model.causal
    with located(path):
        return [make_item({"prompt": text, "target": STAND_IN}, lambda: continues) for text in texts]


def _judge_of(whole: PromptSet, spec: Evaluation, is_cost: bool) -> str:
    if not whole.items:
        raise KattrError(f"'{whole.name}' has no prompts.")
    if not is_cost and (spec.language or spec.pattern):
        return LANGUAGE if spec.language else PATTERN
    with_foils = sum(bool(item.wrong_forms) for item in whole.items)
    if is_cost or spec.judge == AUTO:
        return CHOICE if with_foils == len(whole.items) else EITHER if with_foils else ANSWER
    if spec.judge == CHOICE and not with_foils:
        raise KattrError(f"No prompt of '{whole.name}' has a foil, so there is nothing to choose among.")
    return spec.judge


def _sample_of(whole: PromptSet, spec: Evaluation) -> PromptSet:
    if len(whole.items) <= spec.limit:
        return whole
    return replace(whole, items=joined(sampled(by_fact(whole.items, whole.kind), spec.limit, spec.seed)))
