"""What a method is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective

_ROUNDING = {"float32": 5e-6, "tf32": 1e-3, "bfloat16": 4e-2}


@dataclass(frozen=True)
class Work:
    """One batch. Its queries have equal numbers of positions and of answers."""

    network: Network
    queries: Sequence[Query]
    objective: Objective
    rule: str
    precision: str
    budget: int  # of memory, in token-layers

    @property
    def rounding(self) -> float:
        """The relative noise in F, which more nodes cannot remove."""
        return _ROUNDING[self.precision]

    def batch(self) -> Batch:
        return Batch.of(self.queries, self.network.device)

    def by_result(self, query: Query) -> list[Query]:
        """Copies the query once for each of its results, with just the answers that decide that one."""
        if self.objective.contrasts:
            return [query]
        return [replace(query, answers=(answer,)) for answer in query.answers]


@dataclass(frozen=True)
class Attributions:
    """A batch's scores. A query has one result for each answer, or just one if the objective contrasts them."""

    scores: Tensor  # [prompts, results, layers, width]
    logits: Tensor  # [prompts, pieces, vocabulary], of the unchanged model
    change: Tensor | None = None  # [prompts, results, layers], F(1) − F(layer zeroed), if scores should sum to it
    measured: Tensor | None = None  # [prompts, results, n], if only these neurons have scores
    by_token: Tensor | None = None  # [prompts, results, layers, length, width], of which `scores` is the sum
