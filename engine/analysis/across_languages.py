"""How far a fact's neurons agree from language to language, beside those of other facts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kattr.engine.analysis.atlas import Atlas
from kattr.engine.analysis.fact_neurons import overlaps
from kattr.engine.analysis.parameters import Parameters


class Uses(NamedTuple):
    """Each pair of a fact and a neuron that it selects in some language."""

    facts: np.ndarray
    neurons: np.ndarray
    languages: np.ndarray  # how many languages select it
    spellings: np.ndarray  # how many different answers those have
    same_token_pairs: np.ndarray  # the pairs of those languages whose answers have the same tokens


class Layered(NamedTuple):
    """Mean counts of neurons, as [facts, layers], and NaN for a fact with no such pair of languages."""

    selected: np.ndarray
    shared: np.ndarray
    same_tokens: np.ndarray
    translated: np.ndarray


@dataclass(frozen=True)
class LanguageOverlaps:
    """The overlaps of an atlas at one t and P. Each is [facts, pairs of languages], with NaN where a fact has none."""

    atlas: Atlas
    parameters: Parameters

    @cached_property
    def selected(self) -> list[np.ndarray]:
        """The neurons that each cell selects."""
        return self.atlas.selector(self.parameters).selected(self.parameters)

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many neurons each cell selects."""
        return np.array([len(each) for each in self.selected])

    @property
    def same(self) -> np.ndarray:
        return self._within_relations[0]

    @property
    def other(self) -> np.ndarray:
        """Each fact's mean overlap with the other facts of its relation."""
        return self._within_relations[1]

    @cached_property
    def other_with_answer(self) -> np.ndarray:
        return self._within(self.atlas.by_answer)[1]

    @cached_property
    def other_with_pattern(self) -> np.ndarray:
        return self._within(self.atlas.by_pattern)[1]

    @cached_property
    def uses(self) -> Uses:
        atlas = self.atlas
        facts, answers, neurons = self._entries
        spellings = int(atlas.answers.max()) + 1
        by_answer, alike = np.unique((facts * atlas.space.size + neurons) * spellings + answers, return_counts=True)
        used, owners, distinct = np.unique(by_answer // spellings, return_inverse=True, return_counts=True)
        languages, pairs = (np.bincount(owners, each).astype(int) for each in (alike, alike * (alike - 1) // 2))
        return Uses(*np.divmod(used, atlas.space.size), languages, distinct, pairs)

    @cached_property
    def layered(self) -> Layered:
        atlas = self.atlas
        uses = self.uses
        layers = atlas.space.layers

        def mean(counts: np.ndarray, among: np.ndarray) -> np.ndarray:
            places = uses.facts * layers + atlas.space.layers_of(uses.neurons)
            totals = np.bincount(places, counts, len(atlas.keys) * layers).reshape(-1, layers)
            return totals / np.where(among.any(1), among.sum(1), np.nan)[:, None]

        pairs = uses.languages * (uses.languages - 1) // 2
        matched = atlas.in_both(atlas.present)
        return Layered(
            mean(uses.languages, atlas.present),
            mean(pairs, matched),
            mean(uses.same_token_pairs, atlas.same_tokens),
            mean(pairs - uses.same_token_pairs, matched & ~atlas.same_tokens),
        )

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fact, the answer and the neuron, for every neuron that a cell selects."""
        facts = np.nonzero(self.atlas.present)[0]
        answers = self.atlas.answers[self.atlas.present]
        return facts.repeat(self.sizes), answers.repeat(self.sizes), np.concatenate(self.selected).astype(int)

    @cached_property
    def _within_relations(self) -> tuple[np.ndarray, np.ndarray]:
        return self._within(self.atlas.by_relation)

    def _within(self, batches: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each fact's overlap with itself, and its mean with the rest of its batch, in both directions."""
        atlas = self.atlas
        a, b = atlas.pairs
        matched = atlas.in_both(atlas.present)
        same, other = np.full((2, *matched.shape), np.nan)
        nothing = self.selected[0][:0]
        for facts in batches:
            places = atlas.places[facts].T
            selections = [self.selected[place] if place >= 0 else nothing for place in places.ravel().tolist()]
            # [pairs, facts in the first language, facts in the second]
            values = overlaps(selections, self.parameters.measure).reshape(*places.shape, *places.shape)[a, :, b]
            both = matched[facts].T
            own = np.arange(len(facts))
            same[facts] = np.where(both, values[:, own, own], np.nan).T
            counts = both[:, :, None] & both[:, None] & ~np.isnan(values)
            counts[:, own, own] = False
            values[~counts] = 0
            with np.errstate(invalid="ignore"):
                other[facts] = ((values.sum(1) + values.sum(2)) / (counts.sum(1) + counts.sum(2))).T
        return same, other
