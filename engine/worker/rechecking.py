"""Tokenises again what an earlier kattr scored, to learn which of those results still answer today's question."""

from dataclasses import replace

from kattr.engine.models.source import ModelSource
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.settings import Settings
from kattr.engine.worker.assignment import Assignment
from kattr.prompts.errors import KattrError
from kattr.store.results import Lookup
from kattr.store.store import Store

_PAGE = 500


def recheck(store: Store, source: ModelSource) -> None:
    """Needs no weights, and looks at each result once."""
    for scope in store.earlier_tokens.scopes(source.model):
        assignment = Assignment.of(source, Settings.from_text(scope.model.name, scope.settings), dense=False)
        last = None
        while page := store.earlier_tokens.unchecked(scope, last, _PAGE):
            confirmed = [_confirmed(lookup, source, assignment) for lookup in page]
            same = [lookup for lookup in confirmed if lookup]
            changed = [lookup for lookup, found in zip(page, confirmed, strict=True) if not found]
            store.earlier_tokens.settle(scope, same, changed)
            last = page[-1]


def _confirmed(lookup: Lookup, source: ModelSource, assignment: Assignment) -> Lookup | None:
    """The lookup with its input, if today's tokens lead to the same result."""
    try:
        encoded = source.plain_tokeniser.read(lookup.prompt, lookup.answer)
    except KattrError:
        return None
    key = assignment.key(Question(encoded.query, assignment.objective))
    return replace(lookup, shown=encoded.shown) if key == lookup.key else None
