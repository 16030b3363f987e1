"""Steps that score the training pairs, one that ranks the edges, and others that judge them on a few pairs each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.analysis.paths import connected
from kattr.engine.experiments.controls import highest, random_edges_like
from kattr.engine.experiments.finding import Finding, Step, measurements
from kattr.engine.experiments.graph.spec import Found, Graphing, Judged, SplitNeuron
from kattr.engine.experiments.pairs import two_sides
from kattr.engine.experiments.sampling import chunks, joined
from kattr.engine.models.query import Scaling
from kattr.engine.records.graphs import Edge, OnePrompt, Wiring
from kattr.engine.records.tokens import token_texts
from kattr.engine.records.words import WordsWanted
from kattr.prompts.items import Item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench
    from kattr.engine.experiments.token_bench import PlacedCase

_PAIRS_A_STEP = 32
_CONTEXTS = 3  # prompts on which a neuron's words are read
_FIRING_PAIRS = 4  # that tell a gated neuron's sign


def plan(bench: Bench, spec: Graphing) -> list[Step]:
    search = _Search(bench, spec)
    passes = [search.score_neurons, search.score_edges] if spec.neurons else [search.score_edges]
    scoring = [partial(score, part + 1) for score in passes for part in range(len(search.parts))]
    return [*scoring, search.ranked, *bench.steps_over(list(chunks(search.testing, _PAIRS_A_STEP)), search.judged)]


class _Search:
    """The state that a graph's steps share. A run that is resumed before its edges are ranked scores its pairs again.

    A step keeps nothing until it is whole, since one that runs out of memory is repeated.
    """

    def __init__(self, bench: Bench, spec: Graphing) -> None:
        self._bench = bench
        self._spec = spec
        bench.tokens.wiring()  # This refuses a model that has no graph, before any prompt is read.
        self._sides = sides = two_sides(bench, spec, "graph")
        self._training = sides.training[: spec.limit]
        self.testing = self._training if sides.are_one_set else sides.unseen(self._training, sides.testing)
        self.testing = self.testing[: spec.limit]
        self.parts = list(chunks(self._training, _PAIRS_A_STEP))
        self._neuron_sums: list[np.ndarray] = []  # for each part
        self._edge_sums = np.zeros((2, 1, 1))  # of the scores, and of their squares
        self._scored_parts = 0

    def score_neurons(self, parts: int) -> Finding:
        for cases in self.parts[len(self._neuron_sums) : parts]:
            by_pair = [scores.sum(1).ravel() for _, scores in self._bench.tokens.scores(cases)]
            self._neuron_sums.append(np.sum(by_pair, 0, dtype=float))
        return Finding()

    def score_edges(self, parts: int) -> Finding:
        wiring = self._bench.tokens.wiring(self._bench.space.neurons(self._strongest_neurons))
        for cases in self.parts[self._scored_parts : parts]:
            sums = np.zeros((2, *wiring.shape))
            for _, scores in self._bench.tokens.edge_scores(wiring, cases):
                sums[0] += scores
                sums[1] += np.square(scores, dtype=float)
            self._edge_sums = self._edge_sums + sums
            self._scored_parts += 1
        return Finding()

    def ranked(self) -> Finding:
        return Finding(self._found, self._sides.notes, self._sides.left_out)

    def judged(self, parts: Sequence[Sequence[PlacedCase]]) -> list[Finding]:
        values = self._bench.tokens.values_under(self._wiring, joined(parts), self._graphs)
        by_part = (each.tolist() for each in np.split(values, np.cumsum([len(each) for each in parts])[:-1], 1))
        on_paths = [int(each.sum()) for each in self._graphs[1::2]]
        return [Finding(Judged(whole, empty, rest[::2], rest[1::2], on_paths)) for whole, empty, *rest in by_part]

    @cached_property
    def _strongest_neurons(self) -> np.ndarray:
        if not self._spec.neurons:
            return np.zeros(0, int)
        self.score_neurons(len(self.parts))
        return highest(np.abs(np.sum(self._neuron_sums, 0)), self._spec.neurons)

    @cached_property
    def _found(self) -> Found:
        bench = self._bench
        stored = [Finding.from_record(each, (Found, Judged)) for each in bench.store.findings.of(bench.run)]
        if earlier := measurements(Found, stored):
            return earlier[0]
        self.score_edges(len(self.parts))
        wiring = bench.tokens.wiring(bench.space.neurons(self._strongest_neurons))
        edges = self._largest_edges(wiring)
        among = int(wiring.all_edges().sum())
        example = self._example(wiring, edges)
        return Found(edges, among, len(self._training), self._split_neurons(), example, self._sides.are_one_set)

    @cached_property
    def _wiring(self) -> Wiring:
        return self._bench.tokens.wiring([each.neuron for each in self._found.neurons])

    @cached_property
    def _graphs(self) -> list[np.ndarray]:
        """For each size, the largest edges and then random ones."""
        graphs = []
        for size in self._spec.sizes_among(self._found.among):
            largest = self._found.edges[:size]
            at_random = random_edges_like(largest, self._wiring, self._bench.random(size))
            graphs += [self._wiring.only(connected(edges)) for edges in (largest, at_random)]
        return graphs

    def _largest_edges(self, wiring: Wiring) -> list[Edge]:
        pairs = len(self._training)
        sources, targets = np.nonzero(wiring.all_edges())
        means, squares = self._edge_sums[:, sources, targets] / pairs
        errors = np.sqrt((squares - means**2).clip(0) / max(1, pairs - 1))
        return [
            wiring.edge(sources[at], targets[at], float(means[at]), float(errors[at]) if pairs > 1 else None)
            for at in highest(np.abs(means), self._spec.top).tolist()
        ]

    def _example(self, wiring: Wiring, edges: Sequence[Edge]) -> OnePrompt:
        case = self.testing[0]
        [(_, by_token)] = self._bench.tokens.edge_scores(wiring, [case], edges)
        [probability] = self._bench.probabilities([Scaling(case.question.target)])
        pieces = tuple(token_texts(case.layout.tokens))
        totals = tuple(by_token.sum(0).tolist())
        positions = tuple(np.abs(by_token).argmax(0).tolist())
        return OnePrompt(pieces, case.layout.answer[-1], case.item.target, probability, totals, positions)

    def _split_neurons(self) -> list[SplitNeuron]:
        numbers = self._strongest_neurons
        if not len(numbers):
            return []
        neurons = self._bench.space.neurons(numbers)
        items = [case.item for case in self._training]
        contexts = tuple((item.prompt, item.target) for item in items[:_CONTEXTS])
        words = self._bench.promoted_words(WordsWanted(neurons, contexts, (_both_ways(items),) * len(neurons)))
        scores = np.sum(self._neuron_sums, 0)[numbers] / len(items)
        return [SplitNeuron(*each) for each in zip(neurons, scores.tolist(), words, strict=True)]


def _both_ways(items: Sequence[Item]) -> tuple[Item, ...]:
    """Returns a few prompts with their twins, since a neuron that tells them apart may fire on either."""
    some = items[:_FIRING_PAIRS]
    return (*some, *(replace(item, prompt=item.twin, twin="", subject="") for item in some if item.twin))
