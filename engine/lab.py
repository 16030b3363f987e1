"""kattr from Python. It shares its cache, worker and history with the app and the commands."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.settings import DEFAULT_MODEL, Settings, checked_device
from kattr.engine.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MID_SENTENCE, Item, ends_in_answer, make_item
from kattr.store.run import Run
from kattr.store.sets import StoredSet


@dataclass(frozen=True, eq=False)
class Scores:
    """One prompt's result."""

    prompt: str
    target: str
    array: np.ndarray  # [layers, neurons], float32
    probability: float
    logit: float
    rank: int
    target_tokens: tuple[str, ...]
    residual: float  # NaN unless the method is ig


class Lab:
    """Scores prompts with one model and one choice of settings. Bad input raises KattrError."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        rule: str = "auto",
        objective: str = "probability",
        device: str = "auto",
        method: str = "ig",
        precision: str = "float32",
    ) -> None:
        self._settings, self._device = (
            Settings(os.fspath(model), rule, objective, method, precision),
            checked_device(device),
        )
        self._workspace = Workspace(workspace)

    def score(self, prompt: str, target: str) -> Scores:
        """Scores `target` as the answer at the prompt's [MASK]."""
        return self.score_many([(prompt, target)])[0]

    def score_many(self, pairs: Iterable[tuple[str, str]]) -> list[Scores]:
        """Scores (prompt, target) pairs in batches, which is quicker than one at a time."""
        items, is_causal = [], self._workspace.continues(self._settings)
        for row, (prompt, target) in enumerate(pairs, 1):
            try:
                items.append(make_item({"prompt": prompt, "target": target}, is_causal))
            except KattrError as error:
                raise KattrError(f"Row {row}: {error}.") from None
        if not self._are_scored(items):
            self._complete(self._workspace.submit_items(items, self._settings, self._device))
        for row, item in enumerate(items, 1):
            if not ends_in_answer(item.prompt) and is_causal():
                raise KattrError(f"Row {row}: {MID_SENTENCE}")
        return self._read(items)

    def score_set(self, name: str) -> list[Scores]:
        """The scores of each prompt's target, in the set's order. A causal model skips those that go on after it."""
        return self._read(self._scored_items(name))

    def neurons(self, name: str, t: float = 0.3, p: float = 0.5) -> np.ndarray:
        """A set's neurons as rows of (layer, index), strongest first. Scores the set if need be."""
        parameters, workspace = Parameters(t=t, p=p), self._workspace
        for dense in (False, True):  # a sweep's top neurons often suffice
            stored = self._score(name, dense)
            scored = workspace.reader.scored_set(stored, workspace.scope(self._settings))
            if scored.exact_at(parameters) is scored:
                break
        return np.column_stack(scored.levels(parameters).ranked(t)) if scored.prompts else np.empty((0, 2), int)

    def _score(self, name: str, dense: bool) -> StoredSet:
        workspace, stored = self._workspace, self._workspace.set_named(name)
        if workspace.store.results.count_missing(workspace.scope(self._settings), stored, dense)[0]:
            self._complete(workspace.submit([stored], self._settings, self._device, dense or None))
        return stored

    def _scored_items(self, name: str) -> list[Item]:
        stored = self._score(name, dense=True)
        items = self._workspace.store.sets.items(stored)
        causal = bool(items) and self._workspace.is_causal(self._settings)
        return [item for item in items if not causal or ends_in_answer(item.prompt)]

    def _are_scored(self, items: Sequence[Item]) -> bool:
        found = self._workspace.reader.scored(items, self._workspace.scope(self._settings))
        return all(each and each.target.dense for each in found)

    def _complete(self, run: Run) -> None:
        run = self._workspace.wait(run)
        for failure in self._workspace.store.runs.failures(run, 1):
            raise KattrError(f"Row {failure.row}: {failure.reason} ({run.failed:,} of {run.total:,} failed.)")
        if run.state != "done":
            raise KattrError(run.error or f"Run {run.id} was {run.state}.")

    def _read(self, items: Sequence[Item]) -> list[Scores]:
        workspace, found = self._workspace, []
        for each in workspace.reader.scored(items, workspace.scope(self._settings)):
            if each is None:
                raise KattrError("The model's files changed while it was scoring. Ask again.")
            s = each.target
            array = workspace.store.results.scores(s).copy()
            residual = math.nan if s.residual is None else s.residual
            found.append(
                Scores(each.item.prompt, each.item.target, array, s.probability, s.logit, s.rank, s.tokens, residual)
            )
        return found
