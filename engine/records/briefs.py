"""Many summaries as columns, which are read many times sooner than a `Summary` for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.prompts.items import Item


@dataclass(frozen=True, eq=False)
class Briefs:
    """The results of one form of some items. Each column has a value for each, but for the last two."""

    log_probability: np.ndarray
    contrasted: np.ndarray  # the log-probability of the foil that it is contrasted with, or NaN
    rank: np.ndarray
    dense: np.ndarray
    warned: np.ndarray  # whether its tokens are doubtful
    misjoined: np.ndarray  # whether the model expects another join
    tokens: Sequence[str]  # as JSON
    residuals: Sequence[bytes]
    top_counts: np.ndarray
    top_neurons: np.ndarray  # one result's after another's
    top_scores: np.ndarray

    @property
    def top_starts(self) -> np.ndarray:
        return np.cumsum(self.top_counts) - self.top_counts


@dataclass(frozen=True, eq=False)
class BriefPage:
    """The scored items in a stretch of a list."""

    positions: np.ndarray
    items: Sequence[Item]
    targets: Briefs
    paired: np.ndarray  # for each item, whether its foil has a result of its own
    foils: Briefs  # of the paired ones
