"""Lets an experiment read the stored scores of its run's scope, and compute and store new ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kattr.engine.models.network import Network
from kattr.engine.models.source import ModelSource
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Summary
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.worker.tokenised_tasks import TokenisedTasks
from kattr.engine.workspace.reader import Reader
from kattr.prompts.items import Item
from kattr.store.queue import Task
from kattr.store.store import Store


class StoredScores:
    def __init__(self, store: Store, scope: Scope, source: ModelSource, load: Callable[[], Network]) -> None:
        self._store = store
        self._scope = scope
        self._source = source
        self._load = load
        self.scores = Reader(store).scores
        self.token_scores = store.results.token_scores

    def score(self, items: Sequence[Item], settings: Settings, budget: int, reuse: bool) -> list[Summary | str]:
        store = self._store
        tokeniser = self._source.tokeniser
        asked = items if settings.contrasts else [replace(item, foil="") for item in items]
        tasks = [Task(place, item) for place, item in enumerate(asked)]
        setup = ScoringSetup.of(self._source, settings, dense=True)
        todo = TokenisedTasks(
            tasks, tokeniser, setup, lambda keys: store.results.known(keys if reuse else (), dense=True)
        )
        batches = todo.outcomes(Scorer(self._load(), tokeniser, settings, budget).score)
        outcomes = sorted((outcome for batch in batches for outcome in batch), key=lambda outcome: outcome.task.id)
        store.queue.keep(store.models.ensure_scope(self._scope.model, settings.text), outcomes)
        return [each.results[0].summary if each.results else each.error or "" for each in outcomes]

    def summaries(self, items: Sequence[Item]) -> list[Summary | None]:
        return self._store.results.first_summaries(self._scope, items)
