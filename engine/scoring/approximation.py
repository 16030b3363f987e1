"""On which models the `quick` rule approximates, and what users are told of it. This needs no torch."""

from kattr.engine.records.models import Model, Scope
from kattr.engine.scoring.rules import QUICK
from kattr.engine.scoring.settings import Settings

APPROXIMATE = "The quick rule's scores are approximate."
# The types of masked model that have an adapter, and so frozen rows.
TYPES_WITH_FROZEN_ROWS = ("bert", "distilbert", "roberta", "xlm-roberta")


def has_frozen_rows(model: Model) -> bool:
    return not model.causal and model.architecture in TYPES_WITH_FROZEN_ROWS


def is_approximate(scope: Scope | None) -> bool:
    return scope is not None and _is_quick(scope) and has_frozen_rows(scope.model)


def quick_cautions(scope: Scope) -> tuple[str, ...]:
    if not _is_quick(scope):
        return ()
    if has_frozen_rows(scope.model):
        return (APPROXIMATE,)
    where = "a causal model" if scope.model.causal else "the reference path"
    return (f"On {where} the quick rule would save nothing, so it scores as auto does, into a cache of its own.",)


def _is_quick(scope: Scope) -> bool:
    return Settings.from_text("", scope.settings).rule == QUICK
