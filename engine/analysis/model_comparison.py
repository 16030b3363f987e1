"""Several models, on just the prompts that all of them have scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kattr.engine.analysis.errors import AllWrong, NothingToShow
from kattr.engine.analysis.fact_neurons import FactSelector
from kattr.engine.analysis.intervals import Interval, ratio_interval
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.prompts.display import counted


@dataclass(frozen=True)
class ModelScores:
    """One model's scores on some sets."""

    name: str
    label: str  # short, and unlike the other models' labels
    step: int | None  # of its training
    family: int  # equal for models whose neurons have the same numbers
    sets: tuple[ScoredSet, ...]


class ModelComparison:
    """Several models on the same prompts. Arrays are [models, facts], with the facts of all the sets in turn."""

    def __init__(self, models: Sequence[ModelScores], known_only: bool) -> None:
        """With `known_only`, it keeps the prompts that the last model gets right."""
        common = [
            set.intersection(*({each.item for each in scored.prompts} for scored in same))
            for same in zip(*(each.sets for each in models), strict=True)
        ]
        most = sum(max(len(each.sets[place].prompts) for each in models) for place in range(len(common)))
        shared = _count(models[-1], common)
        if not shared:
            raise NothingToShow("No prompt has scores from all of these models.")
        self.notes = []
        if most > shared:
            self.notes.append(f"Left out {counted(most - shared, 'prompt')} that not every model has scored.")
        if known_only:
            last = models[-1]
            common = [own & {p.item for p in s.known().prompts} for own, s in zip(common, last.sets, strict=True)]
            if not any(common):
                raise AllWrong(f"{last.label} gets every prompt wrong.")
            self.notes.append(
                f"Left out {counted(shared - _count(last, common), 'prompt')} that {last.label} gets wrong."
            )
        self.models = [replace(each, sets=_narrowed(each.sets, common)) for each in models]
        self.facts = [[fact for scored in each.sets for fact in scored.facts()] for each in self.models]
        sets = self.models[0].sets
        self.set_names = [each.name for each in sets]
        self.set_of = np.repeat(np.arange(len(sets)), [len(each.facts()) for each in sets])
        self.prompts = np.array([len(fact) for fact in self.facts[0]])

    @cached_property
    def probability(self) -> np.ndarray:
        """The answer's probability, summed over each fact's prompts."""
        return np.array([[sum(each.target.probability for each in fact) for fact in own] for own in self.facts])

    @cached_property
    def change_in_probability(self) -> Interval:
        """The last model's mean probability less the first's, with an interval over facts."""
        changes = self.probability[-1] - self.probability[0]
        return ratio_interval(changes[:, None], self.prompts, 0)

    @cached_property
    def known(self) -> np.ndarray:
        """Whether each model gets each prompt right: [models, prompts]."""
        return np.array([[each.known for fact in own for each in fact] for own in self.facts])

    @cached_property
    def related(self) -> list[int]:
        """The places of the largest family's models. The later family wins a tie. It is empty if none are related."""
        sizes = Counter(each.family for each in reversed(self.models))
        [(family, size)] = sizes.most_common(1)
        return [place for place, each in enumerate(self.models) if each.family == family and size > 1]

    def first_prompt(self, fact: int) -> Scored:
        return self.facts[0][fact][0]

    def selected(self, place: int, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of a fact and a neuron that it selects."""
        scored = self.models[place].sets[0]
        key = (parameters.p, parameters.absolute)
        chosen = scored.derived(key, lambda: FactSelector(scored, self.facts[place], parameters)).selected(parameters)
        return np.repeat(np.arange(len(chosen)), [len(each) for each in chosen]), np.concatenate(chosen).astype(int)


def _count(model: ModelScores, kept: Sequence[set]) -> int:
    return sum(each.item in own for scored, own in zip(model.sets, kept, strict=True) for each in scored.prompts)


def _narrowed(sets: Sequence[ScoredSet], kept: Sequence[set]) -> tuple[ScoredSet, ...]:
    """Each set with only the kept items. They are sorted, since two runs may have them in different orders."""
    return tuple(
        scored.part(scored.name, sorted((p for p in scored.prompts if p.item in own), key=lambda p: repr(p.item)))
        for scored, own in zip(sets, kept, strict=True)
        if own
    )
