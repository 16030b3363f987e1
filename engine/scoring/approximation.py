"""Says when scores are approximate, because of the `quick` rule or a held norm, and what users are told then."""

from kattr.engine.records.models import Model, Scope
from kattr.engine.scoring.rules import QUICK
from kattr.engine.scoring.settings import Settings

APPROXIMATE = "The quick rule's scores are approximate."
# These masked models have an adapter that can compute frozen rows.
TYPES_WITH_FROZEN_ROWS = ("bert", "distilbert", "roberta", "xlm-roberta")
# XLM-R's layer 0 has a sharp bend, which only full rows see. RoBERTa is taken to be like it.
_TYPES_WITH_LOW_BENDS = ("roberta", "xlm-roberta")
_UNSUITED = "On RoBERTa-like models they can be far off: on XLM-R it finds only about half of the neurons."
TYPES_WITH_HELD_NORMS = (
    *("gemma2", "gemma3", "gemma3_text"),
    *("gemma4", "gemma4_text", "gemma4_unified", "gemma4_unified_text"),
    *("olmo2", "olmo3", "glm4", "exaone4"),
)
_HELD = ("ig", "ig-input", "gradient")  # the other methods run the true model
HELD_NORM = "Scores and residuals are of the model with its feed-forward norm held; tests use the true model."


def has_frozen_rows(model: Model) -> bool:
    return not model.causal and model.architecture in TYPES_WITH_FROZEN_ROWS


def suits_quick(model: Model) -> bool:
    return has_frozen_rows(model) and model.architecture not in _TYPES_WITH_LOW_BENDS


def held_norm_cautions(scope: Scope) -> tuple[str, ...]:
    is_held = scope.model.architecture in TYPES_WITH_HELD_NORMS and _settings(scope).method in _HELD
    return (HELD_NORM,) if is_held else ()


def is_approximate(scope: Scope | None) -> bool:
    return scope is not None and _settings(scope).rule == QUICK and has_frozen_rows(scope.model) and not scope.by_token


def quick_cautions(scope: Scope) -> tuple[str, ...]:
    if _settings(scope).rule != QUICK:
        return ()
    if scope.by_token:
        return ("The quick rule is for the answer's position, from zero. Here it scores as auto does.",)
    if has_frozen_rows(scope.model):
        return (APPROXIMATE,) if suits_quick(scope.model) else (APPROXIMATE, _UNSUITED)
    where = "a causal model" if scope.model.causal else "this architecture"
    return (f"On {where} the quick rule would save nothing, so it scores as auto does, into a cache of its own.",)


def _settings(scope: Scope) -> Settings:
    return Settings.from_text("", scope.settings)
