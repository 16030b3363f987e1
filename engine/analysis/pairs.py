"""Good and bad forms of one sentence, and intervals over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.errors import NothingToShow
from kattr.engine.analysis.intervals import Interval, percentile_interval, resampled_sums, share_interval
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored, ScoredSet, layer_statistics
from kattr.prompts.display import counted

EXAMPLES = ("agreement",)


@dataclass(frozen=True)
class Pairs:
    prompts: Sequence[Scored]
    good: np.ndarray  # [pairs, layers], each layer's highest score for the good form
    bad: np.ndarray
    unequal: int = 0  # pairs that are left out for their token counts
    indistinct: int = 0  # pairs that are left out because their forms have the same tokens

    def __len__(self) -> int:
        return len(self.prompts)

    def where(self, wanted: Callable[[Scored], bool]) -> "Pairs":
        rows = [row for row, each in enumerate(self.prompts) if wanted(each)]
        return Pairs([self.prompts[row] for row in rows], self.good[rows], self.bad[rows])

    @property
    def right(self) -> np.ndarray:
        """Whether the model prefers the good form: [pairs, 1]."""
        return np.array([[each.known] for each in self.prompts], float)

    @property
    def constructions(self) -> np.ndarray:
        """The number of each pair's construction. A pair that names none gets a number of its own."""
        numbers: dict[str | int, int] = {}
        names = (each.item.construction or row for row, each in enumerate(self.prompts))
        return np.array([numbers.setdefault(name, len(numbers)) for name in names])

    @property
    def construction_count(self) -> int:
        return int(self.constructions.max()) + 1

    @property
    def caption(self) -> str:
        return f"n = {counted(len(self), 'pair')} · {counted(self.construction_count, 'construction')}"

    @property
    def notes(self) -> tuple[str, ...]:
        left_out = {"of unequal token counts": self.unequal, "whose forms have the same tokens": self.indistinct}
        return tuple(f"Left out {counted(count, 'pair')} {why}." for why, count in left_out.items() if count)

    def mean(self, values: np.ndarray) -> Interval:
        return percentile_interval(values.mean(0), self._resampled_means(values))

    def accuracy(self) -> tuple[float, float, float]:
        """Returns the share of pairs whose good form the model prefers, and the ends of its 95% interval."""
        right = self.right[:, 0]
        return float(right.mean()), *share_interval(right, self.constructions)

    def deviation(self, values: np.ndarray, *, averaged: bool = False) -> Interval:
        """The population standard deviation of each column, or the average of those."""
        centred = values - values.mean(0)
        means, squares = np.split(self._resampled_means(np.hstack([centred, centred**2])), 2, axis=1)
        value = values.std(0)
        resampled = np.sqrt(np.maximum(0, squares - means**2))
        return (
            percentile_interval(value.mean(), resampled.mean(1)) if averaged else percentile_interval(value, resampled)
        )

    def _resampled_means(self, values: np.ndarray) -> np.ndarray:
        """Sentences of one construction are alike, so whole constructions are drawn: [resamples, columns]."""
        groups = self.constructions
        count = int(groups.max()) + 1
        if count == 1:
            return np.full((1, values.shape[1]), np.nan)
        sums = np.zeros((count, values.shape[1]))
        np.add.at(sums, groups, values)
        drawn = resampled_sums(np.column_stack([sums, np.bincount(groups)]))
        return drawn[:, :-1] / drawn[:, -1:]


def paired(sets: Sequence[ScoredSet], parameters: Parameters) -> Pairs:
    """The pairs of all the sets, pooled."""

    def compute() -> Pairs:
        candidates = [each for scored in sets for each in scored.prompts if each.foil]
        distinct = [each for each in candidates if not each.indistinct]
        kept = [each for each in distinct if parameters.unequal or not each.unequal]
        if not candidates:
            raise NothingToShow(
                "This view needs prompts with a foil, the wrong form of the answer, and no further form."
            )
        if not distinct:
            raise NothingToShow("In every pair the model reads the two forms as the same tokens.")
        if not kept:
            raise NothingToShow("In every pair the two forms have different numbers of tokens.")
        forms = ([each.target for each in kept], [each.foil for each in kept if each.foil])
        good, bad = (layer_statistics(summaries, parameters)[:, 2] for summaries in forms)
        return Pairs(kept, good, bad, len(distinct) - len(kept), len(candidates) - len(distinct))

    return sets[0].derived(("pairs", *sets[1:], parameters.unequal, parameters.per_probability), compute)
