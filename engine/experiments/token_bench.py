"""The part of a bench that works token by token, between a prompt and its baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.models.network import Network
from kattr.engine.models.placing import layout_of
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.graphs import Edge, Wiring
from kattr.engine.records.space import Neuron
from kattr.engine.records.token_scores import TokenLayout
from kattr.engine.scoring.batching import Row, rows_of
from kattr.engine.scoring.circuits import Slotted, baseline_means, margins_keeping
from kattr.engine.scoring.edges.judging import values_under
from kattr.engine.scoring.edges.passes import with_edges
from kattr.engine.scoring.edges.scores import edge_scores
from kattr.engine.scoring.question import Question, first_question
from kattr.engine.scoring.rules.quadrature import rule_along_input
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from kattr.engine.scoring.tracing import Patched, patched
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item


@dataclass(frozen=True)
class PlacedCase:
    item: Item
    question: Question
    layout: TokenLayout

    @property
    def row(self) -> Row:
        [row] = rows_of([self.question])
        return row

    @property
    def has_one_input(self) -> bool:
        return self.row.foil is None and self.row.inputs is None


@dataclass(frozen=True)
class TokenBench:
    network: Network
    tokeniser: Tokeniser
    settings: Settings
    budget: int

    def cases(self, items: Sequence[Item]) -> tuple[list[PlacedCase], list[str]]:
        """Returns a case for each item that has a baseline, and a reason for each other."""
        cases = []
        reasons = []
        for item in items:
            try:
                question = first_question(self.settings, self.tokeniser, item)
                cases.append(PlacedCase(item, question, layout_of(self.tokeniser, question.target)))
            except KattrError as error:
                reasons.append(str(error))
        return cases, reasons

    def patched(self, cases: Sequence[PlacedCase], site: str) -> list[Patched]:
        return patched(self.network, [case.question for case in cases], site, self.budget) if cases else []

    def scores(self, cases: Sequence[PlacedCase]) -> Iterator[tuple[int, np.ndarray]]:
        """Yields each case's index with its scores, [layers, tokens, width], in any order. They are not stored."""
        scorer = Scorer(self.network, self.tokeniser, self.settings, self.budget, dense=False, every_token=True)
        for answered in scorer.score([case.question for case in cases]):
            for place, result in answered.items():
                if isinstance(result, str):
                    raise KattrError(f"Cannot score '{cases[place].item.prompt[:80]}': {result}")
                assert result.every_token is not None
                yield place, result.every_token

    def baseline_means(self, pairs: Sequence[tuple[PlacedCase, np.ndarray]], slots: int) -> np.ndarray:
        """Returns the twins' mean activations in each slot. A pair is a case and its tokens' slots."""
        return baseline_means(self.network, _slotted(pairs), slots, self.budget)

    def margins(
        self, pairs: Sequence[tuple[PlacedCase, np.ndarray]], kept: np.ndarray, means: np.ndarray
    ) -> list[float]:
        return margins_keeping(self.network, _slotted(pairs), kept, means, self.budget).tolist()

    def wiring(self, neurons: Sequence[Neuron] = ()) -> Wiring:
        network = with_edges(self.network)
        return Wiring(network.layers, network.head_count, network.is_parallel, neurons)

    def edge_scores(
        self, wiring: Wiring, cases: Sequence[PlacedCase], apart: Sequence[Edge] = ()
    ) -> Iterator[tuple[int, np.ndarray]]:
        rule = rule_along_input(self.settings.method, self.settings.rule)
        queries = [case.row.query for case in cases]
        objective = cases[0].question.objective
        return edge_scores(with_edges(self.network), wiring, queries, objective, rule, self.budget, apart)

    def values_under(self, wiring: Wiring, cases: Sequence[PlacedCase], graphs: Sequence[np.ndarray]) -> np.ndarray:
        queries = [case.row.query for case in cases]
        objective = cases[0].question.objective
        return values_under(with_edges(self.network), wiring, queries, graphs, objective, self.budget)


def _slotted(pairs: Sequence[tuple[PlacedCase, np.ndarray]]) -> list[Slotted]:
    return [Slotted(case.row.query, slots) for case, slots in pairs]
