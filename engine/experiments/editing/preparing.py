"""Finds the facts that an edit is about, and freezes the prompts that it is tested on."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from kattr.engine.analysis.wording import listed
from kattr.engine.experiments.editing.measures import RELATION
from kattr.engine.experiments.editing.rewrites import Fact, Relations
from kattr.engine.experiments.editing.spec import DAI, Editing, Erasure, Trial, Update
from kattr.engine.experiments.job import UNRELATED, Context, Prepared
from kattr.engine.experiments.sampling import by_fact, joined, sampled
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.sets import StoredSet
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import as_text, checked_name
from kattr.prompts.relations import relations_of
from kattr.prompts.subjects import subject_spans


def prepare_update(spec: Update, context: Context) -> Prepared:
    if len(spec.sets) > 1:
        raise KattrError(f"An update takes one set, and that names several: {listed(s.name for s in spec.sets)}.")
    stored = spec.sets[0]
    facts = by_fact(context.store.sets.items(stored), stored.kind)
    subject = spec.subject.strip()
    mentioning = [each for each in facts if any(subject_spans(item.prompt, subject) for item in each)]
    fact = _one_fact(stored.name, mentioning or facts, spec.fact.strip())
    spec = msgspec.structs.replace(spec, to=as_text("new answer", spec.to), new_target=listed_answer(fact))
    if spec.new in ("", fact[0].target):
        raise KattrError(f"Give the fact a new answer with 'to', other than '{fact[0].target}'.")
    peers = sampled(Relations(facts, stored.kind).peers_of(fact), spec.limit, spec.seed)
    related = context.frozen(f"({RELATION})", joined(peers), stored.kind)
    return _prepared("update", spec, context, [_with_subject(fact, spec)], {RELATION: related})


def prepare_erasure(spec: Erasure, context: Context) -> Prepared:
    items = (item for each in spec.sets for item in context.store.sets.items(each))
    facts = by_fact(items, spec.sets[0].kind)
    # Grammatical pairs that name no relation test one rule, whatever their wording.
    related = [fact for fact in facts if fact[0].relation or not fact[0].is_grammar]
    relations = sorted(set(relations_of(related)))
    if len(relations) > 1:
        problem = f"An erasure takes one relation, and these prompts have several: {listed(relations)}."
        if all(fact[0].relation for fact in facts):
            raise KattrError(problem)
        raise KattrError(f"{problem} Where they name none, their wording decides. If they are one, name it in each.")
    # Only the worker can tell which are known, so it then draws the sample.
    facts = facts if spec.known_only else sampled(facts, spec.limit, spec.seed)
    return _prepared("erase", spec, context, facts, {})


def prepare_trial(spec: Trial, _context: Context) -> Prepared:
    return Prepared.of("cumulative edits of" if spec.cumulative else "edits of", spec)


def listed_answer(fact: Fact) -> str:
    """Returns the new answer that the fact's items give, or "" if they give none."""
    return next((item.new_target for item in fact if item.new_target), "")


def _prepared(
    verb: str, spec: Editing, context: Context, facts: Sequence[Fact], others: dict[str, StoredSet]
) -> Prepared:
    spec = msgspec.structs.replace(spec, name=checked_name(spec.name, "an edit"))
    if spec.name.startswith(EDIT_PREFIX):
        raise KattrError(f"Name the edit without '{EDIT_PREFIX}', which is added when it is used as a model.")
    first = spec.sets[0]
    # The shipped facts are taken, since the workspace's may have been changed.
    unrelated = spec.unrelated or context.store.sets.freeze(assorted_facts())
    subjects = [context.frozen(first.name, joined(facts), first.kind)]
    return Prepared(
        f"{verb} ({spec.name}) {first.name}", spec, subjects, others | spec.controls | {UNRELATED: unrelated}
    )


def _with_subject(fact: Fact, spec: Update) -> Fact:
    if subject := as_text("subject", spec.subject):
        fact = [replace(item, subject=subject) for item in fact]
    if (subject or spec.way != DAI) and not any(subject_spans(item.prompt, item.subject) for item in fact):
        named = next((item.subject for item in fact if item.subject), "")
        problem = f"No prompt of the fact has the subject '{named}'" if named else "The fact names no subject"
        raise KattrError(
            f"{problem}, and an update is made there. Give the words of '{fact[0].prompt[:80]}' that it is about, "
            "as --subject WORDS."
        )
    return fact


def _one_fact(set_name: str, facts: list[Fact], subject: str) -> Fact:
    def is_named(fact: Fact) -> bool:
        return subject.casefold() in (fact[0].subject.casefold(), fact[0].fact_name.casefold())

    matching = [fact for fact in facts if not subject or is_named(fact)]
    if len(matching) == 1:
        return matching[0]
    names = listed(fact[0].fact_name for fact in matching or facts) or "none"
    problem = f"has {len(matching):,} facts that fit" if matching else f"has no fact about '{subject}'"
    raise KattrError(f"'{set_name}' {problem}. Name one, by its subject or in full: {names}.")
