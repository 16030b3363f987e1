"""A scored set that selects its facts' neurons from a digest, and reads a prompt's results only if it must."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kattr.engine.analysis.digest import Digest
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import FactNeurons, Scored, ScoredSet
from kattr.engine.analysis.selection import agreeing_prompts


@dataclass(frozen=True, eq=False)
class DigestedPrompts(Sequence[Scored]):
    """Some of a digest's prompts."""

    digest: Digest
    rows: np.ndarray  # of the digest, rising
    read: Callable[[list[int]], list[Scored]]  # by their positions in the list, rising

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place] if isinstance(place, slice) else self.at(np.array([place]))[0]

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.at(np.arange(len(self))))

    def at(self, places: np.ndarray) -> list[Scored]:
        return self.read(self.digest.prompts["position"][self.rows[places]].tolist())

    def column(self, name: str) -> np.ndarray:
        return self.digest.prompts[name][self.rows]


class _Facts(NamedTuple):
    """In the order of their first prompts."""

    of_prompt: np.ndarray
    first_prompts: np.ndarray
    sizes: np.ndarray


class DigestedSet(ScoredSet):
    """Only for parameters that its digest answers."""

    prompts: DigestedPrompts

    def fact_relations(self) -> list[str]:
        names = self.prompts.digest.relations
        return [names[number] for number in self.prompts.column("relation")[self._facts.first_prompts].tolist()]

    def fact_hashes(self) -> np.ndarray:
        return self.prompts.column("fact")[self._facts.first_prompts]

    def selected_by_fact(self, parameters: Parameters) -> FactNeurons:
        digest = self.prompts.digest
        assert digest.answers(parameters)
        t = np.float32(parameters.t)
        facts = self._facts
        deep = np.unique(facts.of_prompt[self.prompts.column("top_floor") > t])
        voting = np.full(len(digest.prompts), len(facts.sizes))  # each prompt's fact; the others go to a spare one
        voting[self.prompts.rows] = np.where(np.isin(facts.of_prompt, deep), len(facts.sizes), facts.of_prompt)
        places, neurons, counts = _votes(digest, t, voting, self.space.size)

        sizes, size_of_fact = np.unique(facts.sizes, return_inverse=True)
        needed = np.array([agreeing_prompts(parameters.p, size) for size in sizes.tolist()], int)[size_of_fact]
        chosen = counts >= np.append(needed, np.iinfo(int).max)[places]
        return FactNeurons(places[chosen], neurons[chosen], deep)

    def fact_at(self, place: int) -> list[Scored]:
        return self.prompts.at(self._members[place])

    def _where(self, wanted: np.ndarray) -> ScoredSet:
        prompts = replace(self.prompts, rows=self.prompts.rows[wanted])
        return DigestedSet(self.name, self.kind, len(prompts), prompts, self.space, self.scores)

    def flags(self, flag: str) -> np.ndarray:
        return self.prompts.column(flag)

    def _floors(self, absolute: bool) -> np.ndarray:
        assert absolute == self.prompts.digest.absolute
        return self.prompts.column("floor")

    @cached_property
    def _facts(self) -> _Facts:
        _, firsts, of_prompt = np.unique(self.prompts.column("fact"), return_index=True, return_inverse=True)
        first_prompts, of_prompt = np.unique(firsts[of_prompt], return_inverse=True)
        return _Facts(of_prompt, first_prompts, np.bincount(of_prompt))

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self._facts.of_prompt, kind="stable"), np.cumsum(self._facts.sizes)[:-1])


def _votes(digest: Digest, t: np.float32, facts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a fact and a neuron above t in some of its prompts, with the number of those prompts."""
    narrowest = np.min_scalar_type((int(facts.max()) + 1) * size)  # which halves the time
    votes = np.repeat((facts * size).astype(narrowest), digest.prompts["count"])
    votes += digest.neurons
    votes = votes.compress(digest.levels > t)
    votes.sort()
    is_first = np.ones(len(votes), bool)
    is_first[1:] = votes[1:] != votes[:-1]
    firsts = np.flatnonzero(is_first)
    places, neurons = np.divmod(votes[firsts], size)
    return places.astype(int), neurons.astype(int), np.diff(firsts, append=len(votes))
