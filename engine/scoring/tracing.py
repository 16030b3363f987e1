"""Exact patching: one site's clean value, at one layer and one position or head, is put into the baseline's run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from kattr.engine.models.batch import MOST_ROWS
from kattr.engine.models.network import Network
from kattr.engine.models.planner import RowSize, plan_batches
from kattr.engine.models.query import Query
from kattr.engine.records.places import HEADS
from kattr.engine.scoring.batching import rows_of
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.paths.patchers import patcher_for
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scaling import FLOATS_PER_LOGIT, finite

_RECORDS_SHARE = 0.25  # of the budget, for the recorded tensors of both runs
_COST_OF_A_TOKEN = 8  # in a resumed pass, in the budget's token-layers


@dataclass(frozen=True, eq=False)
class Patched:
    """F in the two runs, and what each patch adds to the baseline's."""

    clean: float
    baseline: float
    gains: np.ndarray  # [layers, tokens], or [layers, heads]


def patched(network: Network, questions: Sequence[Question], site: str, budget: int) -> list[Patched]:
    """Traces questions whose queries have baselines. A target and a foil with different inputs are traced apart."""
    rows = [row for question in questions for row in rows_of([question])]
    objective = questions[0].objective
    joint = iter(_patched(network, [row.query for row in rows if not row.foil], objective, site, budget))
    forms = [query for row in rows if row.foil for query in (row.query, row.foil)]
    apart = iter(_patched(network, forms, objective.apart or objective, site, budget))

    def matches(query: Query, foil: Query) -> list[int]:
        return list(range(network.head_count)) if site == HEADS else foil.positions_in(query)

    return [
        _difference(next(apart), next(apart), matches(row.query, row.foil)) if row.foil else next(joint) for row in rows
    ]


def _difference(good: Patched, bad: Patched, matches: list[int]) -> Patched:
    gains = good.gains.copy()
    np.subtract.at(gains.T, matches, bad.gains.T)
    return Patched(good.clean - bad.clean, good.baseline - bad.baseline, gains)


@torch.no_grad()
def _patched(network: Network, queries: Sequence[Query], objective: Objective, site: str, budget: int) -> list[Patched]:
    tokens = int(_RECORDS_SHARE * budget / network.layers)
    sizes = [RowSize(len(query.token_ids), tokens // len(query.token_ids), query.shape) for query in queries]
    found: dict[int, Patched] = {}
    for indices in plan_batches(sizes, network.is_worth_padding):
        found |= zip(
            indices, _sweep(network, [queries[index] for index in indices], objective, site, budget), strict=True
        )
    return [found[index] for index in range(len(queries))]


def _sweep(
    network: Network, queries: Sequence[Query], objective: Objective, site: str, budget: int
) -> Iterator[Patched]:
    """Yields each query's gain from patching each layer and part. It is 0 at tokens before `patcher.first`."""
    patcher = patcher_for(network, queries, objective, site)
    lengths = [len(query.token_ids) for query in queries]
    spans = [range(network.head_count) if site == HEADS else range(patcher.first, length) for length in lengths]
    cells = np.array([(row, at) for row, span in enumerate(spans) for at in span])
    logits = FLOATS_PER_LOGIT * len(queries[0].positions) * len(network.unembedding.weight)
    cost = _COST_OF_A_TOKEN * max(lengths) + logits / network.floats_per_token_layer
    at_once = min(MOST_ROWS, max(1, int(budget / cost)))
    parts = np.array_split(cells, math.ceil(len(cells) / at_once))
    totals = [torch.cat([patcher.totals(layer, *part.T) for part in parts]) for layer in range(network.layers)]
    values, clean, baseline = (
        objective.value(finite(each)).cpu().numpy() for each in (torch.stack(totals), patcher.clean, patcher.baseline)
    )
    gains = np.zeros((len(queries), max(span.stop for span in spans), network.layers))
    gains[cells[:, 0], cells[:, 1]] = values.T - baseline[cells[:, :1]]
    for row, span in enumerate(spans):
        yield Patched(float(clean[row]), float(baseline[row]), gains[row, : span.stop].T)
