"""Measures prompts and the loss, with and without an overlay."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kattr.engine.experiments.editing.measures import OWN, PARAPHRASES, EditedPrompt, Loss
from kattr.engine.experiments.finding import AnswerStats
from kattr.engine.experiments.job import UNRELATED
from kattr.engine.experiments.sampling import joined, split_like
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.edits import Overlay
from kattr.prompts.builtin import held_out_texts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


class Asked:
    """A group's prompts in tokens, each with its own answer and, in an update, with the new one."""

    def __init__(self, bench: Bench, group: str, items: Sequence[Item], new: str) -> None:
        self.items: list[Item] = []
        self.queries: list[list[Query]] = []
        self.left_out: list[str] = []
        for item in items:
            try:
                self.queries.append(_queries(bench, group, item, new))
                self.items.append(item)
            except KattrError as error:
                self.left_out.append(str(error))


class Judge:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench

    def measured(self, parts: Sequence[Asked], overlay: Overlay) -> list[list[EditedPrompt]]:
        """Returns each part's prompts before and after. All go through the model together."""
        rows = joined(part.queries for part in parts)
        before = self._stats(rows)
        with self._bench.overlaid(overlay):
            after = self._stats(rows)
        items = joined(part.items for part in parts)
        prompts = [
            EditedPrompt(item.prompt, item.target, *joined(zip(*stats, strict=True)))
            for item, *stats in zip(items, before, after, strict=True)
        ]
        return split_like(prompts, [part.items for part in parts])

    def loss(self, overlay: Overlay) -> Loss:
        before = self._loss_before
        with self._bench.overlaid(overlay):
            return Loss(before, self._loss())

    @cached_property
    def _loss_before(self) -> float:
        return self._loss()

    def _loss(self) -> float:
        sums, counts = self._bench.texts.losses(held_out_texts(), self._bench.sampling.seed)
        return sum(sums) / sum(counts)

    def _stats(self, rows: Sequence[list[Query]]) -> list[list[AnswerStats]]:
        return split_like(self._bench.answer_stats([Scaling(query) for query in joined(rows)]), rows)


def _queries(bench: Bench, group: str, item: Item, new: str) -> list[Query]:
    own = bench.tokeniser.encode(item.prompt, item.target)
    if not new:
        return [own]
    # Such a prompt's gain would hide the damage.
    if group not in (OWN, PARAPHRASES) and new.casefold() in (each.casefold() for each in item.right_forms):
        raise KattrError(f"Another fact's answer is {item.target} already, so the edit cannot damage it.")
    return [own] if group == UNRELATED else [own, bench.tokeniser.encode(item.prompt, new)]
