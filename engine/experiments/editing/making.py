"""Makes updates, by any of the ways."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from typing import TYPE_CHECKING

from kattr.engine.experiments.editing import dai
from kattr.engine.experiments.editing.measures import STORED, Made
from kattr.engine.experiments.editing.rewrites import Rewrite, behind
from kattr.engine.experiments.editing.spec import DAI, DENSE, Trial, Update, layer_of
from kattr.engine.experiments.finding import Finding, measurements
from kattr.engine.models.query import Query
from kattr.engine.records.edits import Overlay, Shift
from kattr.prompts.builtin import background_texts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, STAND_IN, Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.scoring.editing.aiming import Aim
    from kattr.engine.scoring.editing.keys import Background

# A prompt is read alone and behind each of these, so that the edit holds wherever the subject stands.
OPENINGS = (
    "It was getting late.",
    "Here is something that I read in the newspaper yesterday.",
    "Thank you for asking.",
    "The second part of the report gives more detail.",
    "We can start now.",
)
_AT_FIRST_TOKEN = "In this model an edit misses a subject that is its prompt's first token. Words before it would help."


class Maker:
    """It holds a run's updates, with those that its earlier steps have stored."""

    def __init__(self, bench: Bench, spec: Update | Trial) -> None:
        stored = [Finding.from_record(each, STORED) for each in bench.store.findings.of(bench.run)]
        self._bench = bench
        self._spec = spec
        self._made = {(each.way, each.place): each.shift for each in measurements(Made, stored)}
        self._aimed: tuple[Rewrite, Aim] | None = None
        layers = bench.space.layers
        self.layer = layer_of(spec, layers)
        if "layer" not in spec.unused() and self.layer >= layers - 1:
            raise KattrError(
                f"'layer' is {self.layer}, and this model's are 0 to {layers - 1}. "
                "An update needs a later layer to carry it from the subject to the answer, so choose a lower one."
            )

    def check(self, way: str, rewrite: Rewrite) -> None:
        """Raises if the prompts cannot make an update, before anything is computed."""
        cases, reasons = self._bench.cases(rewrite.own)
        if not cases:
            raise KattrError(reasons[0])
        if self._bench.tokeniser.encode(cases[0].item.prompt, rewrite.new).answers == cases[0].query.answers:
            raise KattrError(f"This model reads '{rewrite.new}' as the answer that the fact has already.")
        if way != DAI:
            if not rewrite.own[0].subject:
                raise KattrError(f"'{rewrite.own[0].prompt[:80]}' names no subject. Give its item the field 'subject'.")
            self._wordings(rewrite)

    def overlay(self, way: str, places: Sequence[int]) -> Overlay:
        """Returns the updates that have been made of these facts, one on top of another."""
        return Overlay(shifts=tuple(shift for place in places if (shift := self._made[way, place])))

    def make(self, way: str, place: int, rewrite: Rewrite, earlier: Sequence[int] = ()) -> Finding:
        """Makes an update, on top of those of the `earlier` facts. If that raises, the fact counts as not edited."""
        self._made[way, place] = None
        under = self.overlay(way, earlier)
        if way == DAI:
            shift, notes = dai.moved(self._bench, self._spec, rewrite, under)
        else:
            shift = self._at_subject(way, self._aim(rewrite, under))
            notes = self._first_token_notes(rewrite)
        self._made[way, place] = shift
        return Finding(Made(way, place, shift), notes)

    def _at_subject(self, way: str, aim: Aim) -> Shift:
        numbers = self._bench.space.numbers_in_layer(self.layer)
        if way == DENSE:
            return Shift.of(numbers, self._background.dense_weights(aim.key, aim.lookalikes), aim.shift)
        indices, weights = self._background.few_weights(aim.key, aim.lookalikes, min(self._spec.count, len(numbers)))
        return Shift.of(numbers[indices], weights, aim.shift)

    def _aim(self, rewrite: Rewrite, under: Overlay) -> Aim:
        """Two ways share a fact's aim, if it is taken on the model without earlier updates."""
        if self._aimed and self._aimed[0] is rewrite and not under.shifts:
            return self._aimed[1]
        bench = self._bench
        subject = rewrite.own[0].subject
        essence = behind(OPENINGS[0], Item(f"{subject} is a {MASK}.", STAND_IN, subject=subject))
        with bench.overlaid(under):
            aim = bench.edits.aim(*self._wordings(rewrite), bench.edits.at_subject(essence, plain=True), self.layer)
        self._aimed = None if under.shifts else (rewrite, aim)
        return aim

    @cached_property
    def _background(self) -> Background:
        """An update changes only what its layer writes, so this holds for every update of the run."""
        return self._bench.edits.background(background_texts(), self.layer)

    def _wordings(self, rewrite: Rewrite) -> tuple[list[Query], list[Query]]:
        """Returns the first prompt alone, and the prompts in turn behind the openings. All have the new answer."""
        first, *others = self._with_subject(rewrite.own, rewrite.new) or rewrite.own
        pairs = islice(zip(cycle(OPENINGS), cycle([*others, first])), max(len(OPENINGS), len(others)))
        alone = self._query(first, rewrite.new)
        is_typical = alone.moved[-1] > 0  # A first token's activations are not.
        return [alone] if is_typical else [], [self._query(behind(*pair), rewrite.new) for pair in pairs]

    def _first_token_notes(self, rewrite: Rewrite) -> list[str]:
        queries = self._with_subject([*rewrite.own, *rewrite.paraphrases], rewrite.new).values()
        return [_AT_FIRST_TOKEN] if any(query.moved[-1] == 0 for query in queries) else []

    def _with_subject(self, items: Sequence[Item], answer: str) -> dict[Item, Query]:
        """Returns the items in which the model sees the subject, each with its query."""
        found = {}
        for item in items:
            with suppress(KattrError):
                found[item] = self._query(item, answer)
        return found

    def _query(self, item: Item, answer: str) -> Query:
        return self._bench.edits.at_subject(replace(item, target=answer, twin=""))
