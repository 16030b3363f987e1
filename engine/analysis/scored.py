"""A prompt set together with its stored results."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import Levels, fact_levels, prompt_levels, union
from kattr.prompts.items import Item
from kattr.store.results import Summary

T = TypeVar("T")
LARGE_RESIDUAL = 0.05
_REMEMBERED = 48


@dataclass(frozen=True)
class Scored:
    item: Item
    target: Summary
    foil: Summary | None = None

    @property
    def known(self) -> bool:
        """Whether the model gets it right: the answer is its first choice, or beats the foil."""
        return self.target.log_probability > self.foil.log_probability if self.foil else self.target.rank == 1

    @property
    def unequal(self) -> bool:
        """Forms with different numbers of tokens have different inputs, so their scores do not compare."""
        return self.foil is not None and len(self.foil.tokens) != len(self.target.tokens)

    @property
    def imprecise(self) -> bool:
        return (self.target.residual or 0) > LARGE_RESIDUAL

    @property
    def warnings(self) -> list[str]:
        target, found = self.target, []
        if self.foil and not self.known:
            found.append("The model prefers the wrong form.")
        elif not self.known:
            best = target.predictions[0].text
            found.append(f"The model does not know this answer: it ranks it {target.rank:,} and predicts '{best}'.")
        if self.unequal:
            found.append("The two forms have different numbers of tokens, so paired views leave them out.")
        if self.imprecise:
            found.append(f"The completeness residual is {target.residual:.0%}; use a rule with more nodes.")
        return found


@dataclass(eq=False)
class ScoredSet:
    name: str
    kind: str
    size: int  # with the prompts that are not scored
    prompts: Sequence[Scored]
    shape: tuple[int, int]  # layers, width
    scores: Callable[[Summary], np.ndarray]
    skipped: int = 0  # prompts that a causal model cannot score, which `size` leaves out

    def __post_init__(self) -> None:
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers what does not depend on t, so that views can follow t at once."""
        value = self._derived.pop(key) if key in self._derived else compute()
        self._derived[key] = value
        if len(self._derived) > _REMEMBERED:
            del self._derived[next(iter(self._derived))]
        return value

    def part(self, name: str, prompts: Sequence[Scored]) -> "ScoredSet":
        return ScoredSet(name, self.kind, len(prompts), prompts, self.shape, self.scores)

    def known(self) -> "ScoredSet":
        return self.derived("known", lambda: self.part(self.name, [each for each in self.prompts if each.known]))

    def facts(self) -> list[list[Scored]]:
        grouped = defaultdict(list)
        for each in self.prompts:
            grouped[each.item.fact_key].append(each)
        return list(grouped.values())

    def fact_levels(self, fact: Sequence[Scored], parameters: Parameters) -> np.ndarray:
        levels = [prompt_levels(self.scores(each.target), parameters.absolute) for each in fact]
        return fact_levels(levels, parameters.p)

    def levels(self, parameters: Parameters) -> Levels:
        """A set's neurons are the union of its facts' neurons."""
        return self.derived(
            ("levels", parameters.p, parameters.absolute),
            lambda: union((self.fact_levels(fact, parameters) for fact in self.facts()), self.shape),
        )


def layer_statistics(summaries: Sequence[Summary], parameters: Parameters) -> np.ndarray:
    """[prompts, 3, layers]: the mean, standard deviation and maximum over each layer's neurons."""
    statistics = np.array([each.statistics for each in summaries], float)
    if parameters.per_probability:
        statistics /= np.array([each.probability for each in summaries])[:, None, None]
    return statistics
