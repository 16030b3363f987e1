"""What a method is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from kattr.engine.models.batch import Batch
from kattr.engine.models.forms import Forms
from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.building import exact_paths
from kattr.engine.scoring.paths.form_paths import FormPaths
from kattr.engine.scoring.paths.points import ModelPaths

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
    inputs: Sequence[Forms] = ()  # for each query, if the forms to contrast need more inputs than that one

    @property
    def rounding(self) -> float:
        """The relative noise in F, which more nodes cannot remove."""
        return _ROUNDING[self.precision]

    def batch(self) -> Batch:
        return Batch.of(self.queries, self.network.device)

    @property
    def is_linear(self) -> bool:
        """Whether each total is a plain sum or difference of one input's terms."""
        return not self.inputs and self.objective.is_linear(len(self.queries[0].answers))

    def paths(self, float32_softmax: bool = False) -> ModelPaths:
        if self.inputs:
            return FormPaths(self.network, self.inputs, self.objective, self.budget)
        return exact_paths(self.network, self.batch(), self.objective, self.budget, float32_softmax)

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
