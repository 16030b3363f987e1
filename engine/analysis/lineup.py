"""Several models, on just the prompts that all of them have scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kattr.engine.analysis.errors import AllWrong, NothingToShow
from kattr.engine.analysis.fact_neurons import Candidates
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet
from kattr.prompts.display import counted


@dataclass(frozen=True)
class Entrant:
    """One model's scores."""

    name: str
    label: str  # short, and its own
    step: int | None  # of its training
    family: int  # equal for models whose neurons have the same numbers
    sets: tuple[ScoredSet, ...]


class Lineup:
    """Arrays are [models, facts], with the facts of all the sets in turn."""

    def __init__(self, entrants: Sequence[Entrant], known_only: bool) -> None:
        """With `known_only`, it keeps the prompts that the last model gets right."""
        common = [
            set.intersection(*({each.item for each in scored.prompts} for scored in same))
            for same in zip(*(each.sets for each in entrants), strict=True)
        ]
        most = sum(max(len(each.sets[place].prompts) for each in entrants) for place in range(len(common)))
        shared = _count(entrants[-1], common)
        if not shared:
            raise NothingToShow("No prompt has scores from all of these models.")
        self.notes = [f"Left out {counted(most - shared, 'prompt')} that not every model has scored."] * (most > shared)
        if known_only:
            last = entrants[-1]
            common = [own & {p.item for p in s.known().prompts} for own, s in zip(common, last.sets, strict=True)]
            if not any(common):
                raise AllWrong(f"{last.label} gets every prompt wrong.")
            self.notes.append(
                f"Left out {counted(shared - _count(last, common), 'prompt')} that {last.label} gets wrong."
            )
        self.entrants = [replace(each, sets=_narrowed(each.sets, common)) for each in entrants]
        self.facts = [[fact for scored in each.sets for fact in scored.facts()] for each in self.entrants]
        sets = self.entrants[0].sets
        self.set_names = [each.name for each in sets]
        self.set_of = np.repeat(np.arange(len(sets)), [len(each.facts()) for each in sets])
        self.prompts = np.array([len(fact) for fact in self.facts[0]])

    @cached_property
    def probability(self) -> np.ndarray:
        """Summed over each fact's prompts."""
        return np.array([[sum(each.target.probability for each in fact) for fact in own] for own in self.facts])

    @cached_property
    def known(self) -> np.ndarray:
        """[models, prompts]"""
        return np.array([[each.known for fact in own for each in fact] for own in self.facts])

    @cached_property
    def kin(self) -> list[int]:
        """The places of the largest family, or of the latest such; none if all the models are unrelated."""
        sizes = Counter(each.family for each in reversed(self.entrants))
        [(family, size)] = sizes.most_common(1)
        return [place for place, each in enumerate(self.entrants) if each.family == family and size > 1]

    def first_prompt(self, fact: int) -> Scored:
        return self.facts[0][fact][0]

    def selected(self, model: int, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """Each pair of a fact and a neuron that it selects."""
        scored = self.entrants[model].sets[0]
        key = (parameters.p, parameters.absolute)
        chosen = scored.derived(key, lambda: Candidates(scored, self.facts[model], parameters)).selected(parameters)
        return np.repeat(np.arange(len(chosen)), [len(each) for each in chosen]), np.concatenate(chosen).astype(int)


def _count(entrant: Entrant, kept: Sequence[set]) -> int:
    return sum(each.item in own for scored, own in zip(entrant.sets, kept, strict=True) for each in scored.prompts)


def _narrowed(sets: Sequence[ScoredSet], kept: Sequence[set]) -> tuple[ScoredSet, ...]:
    """In one order, whichever run froze them."""
    return tuple(
        scored.part(scored.name, sorted((p for p in scored.prompts if p.item in own), key=lambda p: repr(p.item)))
        for scored, own in zip(sets, kept, strict=True)
        if own
    )
