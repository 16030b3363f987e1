"""Steps that score the training pairs, one that ranks the neurons, and one that judges each size of circuit."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.intervals import is_doubtful
from kattr.engine.experiments.circuit.pairs import split_pairs
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.controls import highest, random_like
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.sampling import chunks
from kattr.engine.records.space import Space

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def plan(bench: Bench, spec: Circuit) -> list[Step]:
    search = _Search(bench, spec)
    scoring = [partial(search.score_up_to, part + 1) for part in range(len(search.parts))]
    return [*scoring, search.ranked, *(partial(search.judged, size) for size in spec.sizes)]


class _Search:
    """The state that a circuit's steps share. It is too large to store, so a resumed run scores its pairs again."""

    def __init__(self, bench: Bench, spec: Circuit) -> None:
        self._bench = bench
        self._spec = spec
        self._split = split_pairs(bench, spec)
        self._tests = self._split.slotted(self._split.testing)
        self.parts = list(chunks(self._split.training, 32))
        self._scored_parts = 0
        self._sums = np.zeros((bench.space.layers, len(self._split.pooling.labels), bench.space.width))
        self._cells: list[np.ndarray] = []  # each scored pair's [layers, slots]

    def score_up_to(self, parts: int) -> Finding:
        split = self._split
        for places in self.parts[self._scored_parts : parts]:
            found = self._bench.tokens.scores([split.cases[place] for place in places])
            # Nothing is kept until the part is whole, since a step that runs out of memory is repeated.
            sums = np.zeros_like(self._sums)
            cells = []
            for at, scores in found:
                pooled = split.pooling.summed(places[at], scores)
                sums += pooled
                cells.append(pooled.sum(2))
            self._sums += sums
            self._cells += cells
            self._scored_parts += 1
        return Finding()

    def ranked(self) -> Finding:
        split = self._split
        order = self._order
        means = self._sums / len(split.training)
        places = (each.tolist() for each in np.unravel_index(order, means.shape))
        nodes = list(zip(*places, means.flat[order].tolist(), strict=True))
        nothing = self._only(order[:0])
        margins = (self._margins(~nothing), self._margins(nothing))
        described = (split.pooling.labels, split.pooling.by, len(split.training))
        doubtful = is_doubtful(np.array(self._cells), np.ones(len(self._cells))).tolist()
        ranked = Ranked(*described, means.sum(2).tolist(), nodes, *margins, doubtful)
        return Finding(ranked, split.notes, split.left_out)

    def judged(self, size: int) -> Finding:
        chosen = self._order[:size]
        layers, slots, width = self._sums.shape
        at_random = random_like(chosen, Space(layers * slots, width), self._bench.random(size))
        circuits = (self._only(chosen), ~self._only(chosen), self._only(at_random))
        return Finding(Judged(len(chosen), *map(self._margins, circuits)))

    @cached_property
    def _order(self) -> np.ndarray:
        self.score_up_to(len(self.parts))
        return highest(np.abs(self._sums).ravel(), self._spec.top)

    @cached_property
    def _means(self) -> np.ndarray:
        return self._bench.tokens.baseline_means(self._tests, self._sums.shape[1])

    def _only(self, nodes: np.ndarray) -> np.ndarray:
        kept = np.zeros(self._sums.shape, bool)
        kept.flat[nodes] = True
        return kept

    def _margins(self, kept: np.ndarray) -> list[float]:
        return self._bench.tokens.margins(self._tests, kept, self._means)
