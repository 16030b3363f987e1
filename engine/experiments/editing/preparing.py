"""Finds the prompts that an edit is made from, and those that it is tested on."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kattr.engine.analysis.wording import listed
from kattr.engine.experiments.editing.spec import PARAPHRASES, RELATION, Editing, Erasure, Update
from kattr.engine.experiments.job import UNRELATED, Context, Prepared
from kattr.engine.experiments.sampling import by_fact, sampled
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.sets import StoredSet
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, as_text, checked_name
from kattr.prompts.relations import relations_of

_HELD_OUT_EVERY = 3


class _Relation(NamedTuple):
    items: list[Item]  # each once
    sets: list[StoredSet]  # those that have them


def prepare_update(spec: Update, context: Context) -> Prepared:
    spec = msgspec.structs.replace(spec, to=as_text("new answer", spec.to))
    if len(spec.sets) > 1:
        raise KattrError(f"An update takes one set, and that names several: {listed(s.name for s in spec.sets)}.")
    stored = spec.sets[0]
    facts = by_fact(context.store.sets.items(stored), stored.kind)
    fact = _one_fact(stored.name, facts, spec.fact.strip())
    first = fact[0]
    if spec.to in ("", first.target):
        raise KattrError(f"Give the fact a new answer, other than '{first.target}'.")
    relation = _relation_in_workspace(context, first.relation)
    alike = relation.items if first.relation else _worded_like(fact, facts)
    peers = by_fact((item for item in alike if _is_peer(item, first, stored.kind)), stored.kind)
    related = [item for each in sampled(peers, spec.limit, spec.seed) for item in each]
    return _prepared("update", spec, context, [fact], relation, {RELATION: related})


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
    return _prepared("erase", spec, context, facts, _relation_in_workspace(context, facts[0][0].relation), {})


def _relation_in_workspace(context: Context, name: str) -> _Relation:
    by_set = {each: context.store.sets.in_relation(each, name) for each in context.around()} if name else {}
    items = {(item.prompt, item.target): item for own in by_set.values() for item in own}
    return _Relation([*items.values()], [each for each, own in by_set.items() if own])


def _worded_like(fact: list[Item], facts: list[list[Item]]) -> list[Item]:
    """Returns the prompts of the facts whose wording shows the same relation, for a fact that names none."""
    relations = relations_of(facts)
    own = relations[facts.index(fact)]
    return [item for each, relation in zip(facts, relations, strict=True) if relation == own for item in each]


def _is_peer(item: Item, first: Item, kind: str) -> bool:
    """Returns whether the item is of another fact than `first`, in the same language."""
    if item.language != first.language or item.fact_key_in(kind) == first.fact_key_in(kind):
        return False
    return not first.subject or item.subject.casefold() not in ("", first.subject.casefold())


def _prepared(
    verb: str,
    spec: Editing,
    context: Context,
    facts: Sequence[list[Item]],
    relation: _Relation,
    others: dict[str, list[Item]],
) -> Prepared:
    spec = msgspec.structs.replace(spec, name=checked_name(spec.name, "an edit"))
    if spec.name.startswith(EDIT_PREFIX):
        raise KattrError(f"Name the edit without '{EDIT_PREFIX}', which is added when it is used as a model.")
    first = spec.sets[0]
    own, paraphrases = _with_paraphrases(relation.items, facts, first.kind)
    groups = {PARAPHRASES: paraphrases} | others
    controls = {role: context.frozen(f"({role})", items, first.kind) for role, items in groups.items()}
    controls[UNRELATED] = spec.unrelated or context.assorted_facts()
    subjects = [context.frozen(first.name, own, first.kind)]
    return Prepared(f"{verb} ({spec.name}) {first.name}", spec, subjects, controls, relation.sets)


def _with_paraphrases(related: list[Item], facts: Sequence[list[Item]], kind: str) -> tuple[list[Item], list[Item]]:
    """Returns the prompts to edit by, and paraphrases to test on: from other sets, or else held out of the fact."""
    elsewhere = {each[0].fact_key_in(kind): each for each in by_fact(related, kind)}
    own = []
    paraphrases = []
    for fact in facts:
        first = fact[0]
        texts = {item.prompt for item in fact}
        held_out = [
            item
            for item in elsewhere.get(first.fact_key_in(kind), ())
            if item.prompt not in texts and (item.language, item.target) == (first.language, first.target)
        ]
        if not (held_out and (first.fact or first.subject)):
            held_out = fact[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
        own += [item for item in fact if item not in held_out]
        paraphrases += held_out
    return own, paraphrases


def _one_fact(set_name: str, facts: list[list[Item]], subject: str) -> list[Item]:
    def is_named(item: Item) -> bool:
        return subject.casefold() in (item.subject.casefold(), item.fact_name.casefold())

    matching = [fact for fact in facts if not subject or is_named(fact[0])]
    if len(matching) == 1:
        return matching[0]
    names = listed(fact[0].fact_name for fact in matching or facts) or "none"
    problem = f"has {len(matching):,} facts that fit" if matching else f"has no fact about '{subject}'"
    raise KattrError(f"'{set_name}' {problem}. Name one, by its subject or in full: {names}.")
