"""Tokenises again what an earlier kattr scored, to learn which of those results still answer today's question."""

from dataclasses import replace

from kattr.engine.models.source import ModelSource
from kattr.engine.records.models import Scope, item_looked_up
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.engine.worker.tokenised_tasks import TokenisedTasks
from kattr.prompts.errors import KattrError
from kattr.store.queue import Task
from kattr.store.results import Lookup
from kattr.store.store import Store

_PAGE = 500


def recheck(store: Store, source: ModelSource) -> None:
    """Marks each of the model's earlier results as still valid or as outdated, once. It needs no weights."""
    for scope in store.earlier_scores.scopes(source.model):
        last = None
        while page := store.earlier_scores.unchecked(scope, last, _PAGE):
            today = {replace(lookup, shown=None): lookup for lookup in _looked_up_today(page, scope, source)}
            same = [today[lookup] for lookup in page if lookup in today]
            changed = [lookup for lookup in page if lookup not in today]
            store.earlier_scores.settle(scope, same, changed)
            last = page[-1]


def _looked_up_today(page: list[Lookup], scope: Scope, source: ModelSource) -> list[Lookup]:
    """Returns the lookups that a run would make today for the same texts, except for those that it would refuse."""
    try:
        settings = Settings.from_text(scope.model.name, scope.settings)
        tokeniser = source.tokeniser_for(settings.conversation)
    except KattrError:
        return []
    items = (item_looked_up(each.prompt, each.answer, scope.contrasts, scope.by_token) for each in page)
    tasks = [Task(place, item) for place, item in enumerate(items)]
    # Every key counts as known, so nothing is computed.
    tokenised = TokenisedTasks(tasks, tokeniser, ScoringSetup.of(source, settings, dense=False), known=set)
    outcomes = next(tokenised.outcomes(lambda questions: ()))
    return [lookup for outcome in outcomes for lookup in outcome.lookups]
