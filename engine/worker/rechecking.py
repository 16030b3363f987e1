"""Tokenises again what an earlier kattr scored, to learn which of those results still answer today's question."""

from dataclasses import replace

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.settings import Settings
from kattr.engine.worker.computing import Assignment
from kattr.prompts.errors import KattrError
from kattr.store.results import Lookup
from kattr.store.store import Store

_PAGE = 500


def recheck(store: Store, checkpoint: Checkpoint) -> None:
    """Needs no weights, and looks at each result once."""
    for scope in store.earlier_tokens.scopes(checkpoint.model):
        assignment = Assignment.of(checkpoint, Settings.from_spec(scope.model.name, scope.settings), dense=False)
        last = None
        while page := store.earlier_tokens.unchecked(scope, last, _PAGE):
            confirmed = [_confirmed(lookup, checkpoint, assignment) for lookup in page]
            same = [lookup for lookup in confirmed if lookup]
            changed = [lookup for lookup, found in zip(page, confirmed, strict=True) if not found]
            store.earlier_tokens.settle(scope, same, changed)
            last = page[-1]


def _confirmed(lookup: Lookup, checkpoint: Checkpoint, assignment: Assignment) -> Lookup | None:
    """The lookup with its input, if today's tokens lead to the same result."""
    try:
        encoded = checkpoint.encoder.read(lookup.prompt, lookup.answer)
    except KattrError:
        return None
    return replace(lookup, shown=encoded.shown) if assignment.keys(encoded.query) == [lookup.key] else None
