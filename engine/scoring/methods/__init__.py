"""The ways to score neurons. A new method is a module here and a line below."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kattr.engine.scoring.methods.work import Attributions, Work


@dataclass(frozen=True)
class Method:
    # This "module.function" in this folder scores at the answer, from zero. It needs torch, so it is imported late.
    function: str | None
    cost: float = 1  # what one prompt costs, counted in nodes of a rule, for estimates of time
    has_rule: bool = False
    is_linear: bool = False  # whether the scores of a difference are the difference of the scores
    many_passes: bool = False  # whether each prompt takes many passes, so that batches are kept small
    by_token: str | None = None  # the function that scores token by token

    def __call__(self, work: "Work") -> "Attributions":
        name = self.by_token if work.queries[0].moved else self.function
        assert name
        module, function = name.split(".")
        return getattr(import_module(f"{__name__}.{module}"), function)(work)


METHODS = {
    "ig": Method("integrated.attribute", cost=2.5, has_rule=True, is_linear=True, by_token="by_token.integrated"),
    "ig-input": Method(None, cost=1, has_rule=True, is_linear=True, by_token="by_token.along_input"),
    "activation": Method("local.activation", cost=0.1),
    "gradient": Method("local.gradient_times_activation", cost=0.2, is_linear=True, by_token="by_token.gradient"),
    "ablation": Method("ablation.attribute", cost=2.5, many_passes=True),
    "shapley": Method("shapley.attribute", cost=17, many_passes=True),
}


def methods_at_answer() -> list[str]:
    """Names the methods that can score at the answer, with no baseline."""
    return [name for name, method in METHODS.items() if method.function]
