"""Lines the traced prompts up, by their tokens or by the model's heads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kattr.engine.analysis.pooling import Pooling, pooling_of
from kattr.engine.experiments.finding import Finding, required
from kattr.engine.experiments.tracing.spec import TracedPrompt, TracedPrompts, Tracing
from kattr.engine.records.places import HEADS


@dataclass(frozen=True)
class LinedUp:
    prompts: dict[int, TracedPrompt]  # by their places among all that were traced
    pooling: Pooling | None  # Heads need none.

    @classmethod
    def of(cls, spec: Tracing, findings: Sequence[Finding]) -> "LinedUp":
        everything = [prompt for each in required(TracedPrompts, findings) for prompt in each.traced]
        if spec.site == HEADS:
            return cls(dict(enumerate(everything)), None)
        pooling = pooling_of([each.layout for each in everything], spec.pool)
        return cls({place: everything[place] for place in pooling.slots}, pooling)

    @property
    def by(self) -> str:
        return self.pooling.by if self.pooling else "head"

    @property
    def labels(self) -> tuple[str, ...]:
        if self.pooling:
            return self.pooling.labels
        return tuple(f"head {head}" for head in range(len(self.prompts[0].gains[0])))

    @property
    def runs(self) -> np.ndarray:
        """F on the prompts, and on their baselines: [2, prompts]."""
        return np.array([(each.clean, each.baseline) for each in self.prompts.values()]).T

    def stacked(self, cells_of: Callable[[TracedPrompt], Any]) -> np.ndarray:
        """Returns these cells of every prompt, as [prompts, layers, labels]."""
        found = {place: np.array(cells_of(each)) for place, each in self.prompts.items()}
        return np.array([self.pooling.summed(place, own) if self.pooling else own for place, own in found.items()])
