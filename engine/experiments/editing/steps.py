"""An edit's steps: make it, measure each group of prompts with and without it, and keep it last."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.digest import fact_hash
from kattr.engine.experiments.controls import unrelated_to, why_related
from kattr.engine.experiments.editing import dai
from kattr.engine.experiments.editing.judging import Asked, Judge
from kattr.engine.experiments.editing.making import Maker
from kattr.engine.experiments.editing.measures import (
    NEIGHBOURS,
    OWN,
    PARAPHRASES,
    RELATION,
    Attributed,
    ChangedNeurons,
    Continued,
    EditedGroup,
)
from kattr.engine.experiments.editing.rewrites import Rewrite, split
from kattr.engine.experiments.editing.spec import DAI, NEURONS, Editing, Erasure, Update
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.job import UNRELATED
from kattr.engine.experiments.sampling import by_fact, chunks, joined, sampled
from kattr.engine.models.query import Scaling
from kattr.engine.records.edits import Edit, Overlay
from kattr.engine.records.places import SUBJECT
from kattr.prompts.builtin import assorted_facts
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_CONTINUED_TOKENS = 30
Later = Callable[[], Overlay]  # gives the edit's overlay, once the steps that make it have run


def plan_update(bench: Bench, spec: Update) -> list[Step]:
    (fact,), opening = bench.facts()
    kind = bench.subjects[0].kind
    named = by_fact(bench.control(NEIGHBOURS), kind) if NEIGHBOURS in bench.controls else []
    peers = by_fact(bench.control(RELATION), kind)
    rewrite = Rewrite.of(fact, spec.new, peers, [spec.way], joined(sampled(named, spec.limit, spec.seed)))
    maker = Maker(bench, spec)
    maker.check(spec.way, rewrite)
    steps = [opening]
    if spec.way == DAI:
        dai.direction_of(bench, rewrite)  # It refuses long answers before any scoring.
        steps += bench.scoring_steps(rewrite.own + joined(rewrite.spared))
    overlay = partial(maker.overlay, spec.way, [0])
    steps.append(partial(maker.make, spec.way, 0, rewrite))
    steps += _tests(bench, spec, rewrite.groups, spec.new, overlay)
    steps.append(partial(_continued, bench, rewrite, overlay))
    if spec.way == NEURONS:
        steps.append(partial(_attributed, bench, rewrite, overlay))
    description = f"{fact[0].fact_name}: {fact[0].target} becomes {spec.new}"
    return [*steps, partial(_keep, bench, spec, overlay, description)]


def plan_erasure(bench: Bench, spec: Erasure) -> list[Step]:
    facts, opening = bench.facts()
    own, paraphrases = zip(*map(split, facts), strict=True)
    zeroed = cache(partial(dai.zeroed, bench, spec, own))

    def overlay() -> Overlay:
        return zeroed()[0]

    relation = facts[0][0].relation or bench.subjects[0].name
    return [
        opening,
        *bench.scoring_steps(joined(own)),
        lambda: Finding(notes=zeroed()[1]),
        *_tests(bench, spec, {OWN: joined(own), PARAPHRASES: joined(paraphrases)}, "", overlay),
        partial(_keep, bench, spec, overlay, f"erases '{relation}', found from {counted(len(facts), 'fact')}"),
    ]


def _tests(bench: Bench, spec: Editing, groups: Mapping[str, list[Item]], new: str, overlay: Later) -> list[Step]:
    judge = Judge(bench)
    kind = bench.subjects[0].kind

    def test(group: str, parts: Sequence[Sequence[Item]]) -> list[Finding]:
        asked = [Asked(bench, group, part, new) for part in parts]
        findings = []
        for part, prompts in zip(asked, judge.measured(asked, overlay()), strict=True):
            for prompt, item in zip(prompts, part.items, strict=True):
                prompt.fact = f"{fact_hash(item.fact_key_in(kind)):x}"
            findings.append(Finding(EditedGroup(group, prompts), left_out=part.left_out))
        return findings

    unrelated, notes = _unrelated(bench, spec, groups[OWN], new)
    tested = {**groups, UNRELATED: unrelated}
    steps = joined(bench.steps_over(list(chunks(items)), partial(test, name)) for name, items in tested.items())
    return [*steps, lambda: Finding(judge.loss(overlay()), notes)]


def _unrelated(bench: Bench, spec: Editing, own: list[Item], new: str) -> tuple[list[Item], list[str]]:
    """Returns the unrelated prompts to test for damage, and notes. Built-in facts stand in for an unfit set."""
    chosen = bench.control(UNRELATED)
    sample = joined(sampled(by_fact(unrelated_to(own, chosen)), spec.limit, spec.seed))
    if Asked(bench, UNRELATED, sample, new).items:
        return sample, []
    reason = "No prompt of the unrelated set can show damage." if sample else why_related(own, chosen)
    return unrelated_to(own, assorted_facts().items), [f"{reason} The built-in unrelated facts stand in for it."]


def _continued(bench: Bench, rewrite: Rewrite, overlay: Later) -> Finding:
    """Has a causal model go on from the fact's first prompt, and a masked one fill it in."""
    item = Asked(bench, OWN, rewrite.own, rewrite.new).items[0]

    def written(answer: str) -> str:
        if not bench.tokeniser.causal:
            [stats] = bench.answer_stats([Scaling(bench.tokeniser.encode(item.prompt, answer))])
            return item.prompt.replace(MASK, stats.predictions[0].text)
        asked = bench.tokeniser.read_unanswered(item.prompt).query.token_ids
        return bench.texts.continuations([asked], _CONTINUED_TOKENS)[0][0]

    try:
        before = written(item.target)
        with bench.overlaid(overlay()):
            return Finding(Continued(item.prompt, (before, written(rewrite.new))))
    except KattrError as error:
        return Finding(notes=[f"There is no continuation. {error}"])


def _attributed(bench: Bench, rewrite: Rewrite, overlay: Later) -> Finding:
    """Scores the fact's first prompt at its subject, and looks up the changed neurons there."""
    settings = replace(bench.settings, at=SUBJECT)
    try:
        settings.check_together()
        [found] = bench.cache.score(rewrite.own[:1], settings, bench.budget, reuse=False)
    except KattrError as error:
        found = str(error)
    if isinstance(found, str):
        return Finding(notes=[f"Its neurons could not be compared with attribution's. {found}"])
    scores = bench.cache.scores(found)
    layers, indices = bench.space.unravel(_changed(overlay()))
    in_layer = scores[layers[0]]
    ranks = (in_layer >= in_layer[indices, None]).sum(1)
    return Finding(Attributed(in_layer[indices].tolist(), ranks.tolist(), scores.sum(1).tolist(), len(in_layer)))


def _keep(bench: Bench, spec: Editing, later: Later, description: str) -> Finding:
    overlay = later()
    source = bench.source
    edit = Edit(spec.name, source.name, source.original.identity, description, bench.run.id, overlay)
    if earlier := source.edit:
        edit = replace(edit, overlay=overlay.over(earlier.overlay), description=f"{earlier.description}; {description}")
    keep = partial(bench.store.edits.add, edit, source.original)
    return Finding(ChangedNeurons(bench.space.neurons(_changed(overlay))), keep=keep)


def _changed(overlay: Overlay) -> np.ndarray:
    """Returns one edit's neurons, in the order in which they were chosen."""
    return overlay.shifts[0].neurons if overlay.shifts else overlay.neurons
