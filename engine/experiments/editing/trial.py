"""The steps of `edit test`: each fact is updated by each way, alone or on top of the facts before it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kattr.engine.experiments.editing.judging import Asked, Judge
from kattr.engine.experiments.editing.making import Maker
from kattr.engine.experiments.editing.measures import EditedGroup, Judged, Made
from kattr.engine.experiments.editing.preparing import listed_answer
from kattr.engine.experiments.editing.rewrites import Fact, Relations, Rewrite
from kattr.engine.experiments.editing.spec import DAI, Trial
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.sampling import by_fact, joined, sampled
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

_PEER_PROMPTS = 40  # for each fact


def plan(bench: Bench, spec: Trial) -> list[Step]:
    maker = Maker(bench, spec)
    rewrites, notes = _rewrites(bench, spec, maker)
    steps: list[Step] = [partial(Finding, notes=notes)]
    if DAI in spec.way:
        scored = joined(each.own + joined(each.spared) for each in rewrites)
        steps += bench.scoring_steps([*dict.fromkeys(scored)])
    trial = _Trial(bench, spec, maker, rewrites)
    for place in range(len(rewrites)):
        edited = range(place + 1) if spec.cumulative else range(place, place + 1)
        for way in spec.way:
            steps.append(partial(trial.make, way, edited))
            if not spec.cumulative or len(edited) in checkpoints(len(rewrites)):
                steps += [partial(trial.judge, way, edited, each) for each in edited]
    return steps


def checkpoints(facts: int) -> list[int]:
    """Returns the numbers of cumulative edits after which all the facts so far are judged: 1, 2, 5, 10 and so on."""
    rounded = (digit * 10**power for power in range(len(str(facts))) for digit in (1, 2, 5))
    return [*(each for each in rounded if each < facts), facts]


class _Trial:
    def __init__(self, bench: Bench, spec: Trial, maker: Maker, rewrites: Sequence[Rewrite]) -> None:
        self._bench = bench
        self._spec = spec
        self._maker = maker
        self._rewrites = rewrites
        self._judge = Judge(bench)

    def make(self, way: str, edited: range) -> Finding:
        place = edited[-1]
        try:
            made = self._maker.make(way, place, self._rewrites[place], edited[:-1])
        except KattrError as error:
            return Finding(Made(way, place, None, str(error)))
        return replace(made, notes=()) if way == DAI else made  # Dai's notes differ from fact to fact.

    def judge(self, way: str, edited: range, place: int) -> Finding:
        rewrite = self._rewrites[place]
        overlay = self._maker.overlay(way, edited)
        asked = {group: Asked(self._bench, group, items, rewrite.new) for group, items in rewrite.groups.items()}
        measured = self._judge.measured([*asked.values()], overlay)
        for prompt in joined(measured):
            prompt.fact = str(place)
        groups = [EditedGroup(group, prompts) for group, prompts in zip(asked, measured, strict=True)]
        whole = (self._judge.loss(overlay), len(overlay.changed)) if place == edited[-1] else (None, None)
        # Each prompt is reported as left out once, however often its fact is judged.
        is_last = way == self._spec.way[0] and (len(edited) == len(self._rewrites) or not self._spec.cumulative)
        left_out = joined(each.left_out for each in asked.values()) if is_last else []
        return Finding(Judged(way, len(edited), rewrite.new, groups, *whole), left_out=left_out)


def _rewrites(bench: Bench, spec: Trial, maker: Maker) -> tuple[list[Rewrite], list[str]]:
    """Takes facts in a seeded order, until enough can be updated. Also returns notes on how they were taken."""
    kind = bench.subjects[0].kind
    facts = by_fact(dict.fromkeys(joined(bench.all_facts())), kind)
    relations = Relations(facts, kind)
    taken: list[tuple[Fact, str]] = []
    reasons = []
    for place in bench.random().permutation(len(facts)).tolist():
        if len(taken) == spec.limit:
            break
        fact = facts[place]
        try:
            taken.append((fact, _checked_answer(bench, spec, maker, fact, relations, place)))
        except KattrError as error:
            reasons.append(str(error))
    if not taken:
        raise KattrError(f"No fact can be updated. The first: {reasons[0]}")
    # A fact that is edited too could not show whether the others spare it.
    stacked = [fact[0] for fact, _ in taken if spec.cumulative]
    barred = {item.fact_key_in(kind) for item in stacked}
    subjects = "|".join(re.escape(item.subject) for item in stacked if item.subject)
    mentions_edited = re.compile(rf"(?<!\w)({subjects})(?!\w)").search if subjects else lambda _: None
    rewrites = []
    for fact, new in taken:
        peers = [each for each in relations.peers_of(fact) if each[0].fact_key_in(kind) not in barred]
        rewrite = Rewrite.of(fact, new, sampled(peers, _PEER_PROMPTS, spec.seed), spec.way)
        neighbours = [each for each in rewrite.neighbours if not mentions_edited(each.prompt)]
        rewrites.append(replace(rewrite, neighbours=neighbours))
    return rewrites, [*_notes(spec, len(facts), [fact for fact, _ in taken], reasons)]


def _checked_answer(bench: Bench, spec: Trial, maker: Maker, fact: Fact, relations: Relations, place: int) -> str:
    """Returns the fact's new answer. Raises if the fact cannot take part."""
    new = listed_answer(fact) or next(iter(fact[0].wrong_forms), "")
    if not new:
        right = {form.casefold() for form in fact[0].right_forms}
        others = sorted({each[0].target for each in relations.peers_of(fact) if each[0].target.casefold() not in right})
        if not others:
            raise KattrError(f"'{fact[0].fact_name}' has no new_target or foil, and its relation has no other answer.")
        new = others[bench.random(place).integers(len(others))]
    rewrite = Rewrite.of(fact, new, [], spec.way)
    for way in spec.way:
        maker.check(way, rewrite)
    known, doubts = bench.subject_cases(rewrite.own)
    if not known:
        raise KattrError(doubts[0])
    return new


def _notes(spec: Trial, available: int, taken: Sequence[Fact], reasons: Sequence[str]) -> Iterator[str]:
    if len(taken) + len(reasons) < available:
        yield f"A sample of {len(taken):,} of {available:,} facts, with seed {spec.seed}."
    if reasons:
        yield f"Passed over {counted(len(reasons), 'fact')}. The first: {reasons[0]}"
    if drawn := sum(not (listed_answer(fact) or fact[0].wrong_forms) for fact in taken):
        yield f"{counted(drawn, 'fact')} had no new_target or foil, and got the answer of another in the relation."
