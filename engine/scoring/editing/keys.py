"""Finds weights on a layer's neurons that respond to one subject, and as little as they can to other text.

With the subject's activations k, and the mean C of a·aᵀ over other text, the weights on neurons S are u = C_SS⁻¹·k_S.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kattr.engine.models.network import Network
from kattr.engine.models.running import run_layers
from kattr.engine.models.sites import Place, Site
from kattr.engine.records.scans import Passage
from kattr.engine.scoring.scaling import finite
from kattr.engine.scoring.texts.passes import text_batches

_RIDGE = 0.1  # of the median of C's diagonal
_LEAST_RIDGE = 1e-3  # of its mean, since most neurons of a ReLU layer may never fire


class _Enough(Exception):
    """Ends a pass at the layer that it was made for."""


@torch.no_grad()
def activations_in(network: Network, passages: Sequence[Passage], layer: int, most_tokens: int) -> Tensor:
    """Returns one layer's activations at every token of the passages, as [tokens, width]."""
    found = []

    def keep(activations: Tensor) -> None:
        found.append(activations[tokens.attended.to(activations.device)].to(network.dtype))
        raise _Enough

    for _, tokens in text_batches(network, passages, most_tokens):
        try:
            run_layers(network, tokens, {Site(Place.NEURONS, layer): keep})
        except _Enough:
            continue
    return finite(torch.cat(found))


class Background:
    """How a layer's neurons fire on other text. Only `dense_weights` forms C."""

    def __init__(self, activations: Tensor) -> None:
        self._scaled = activations / len(activations) ** 0.5
        squares = torch.linalg.vector_norm(self._scaled, dim=0).double().square()
        self._ridge = max(_RIDGE * float(squares.median()), _LEAST_RIDGE * float(squares.mean()))
        self._diagonal = squares + self._ridge

    def few_weights(self, key: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Chooses neurons one by one for the largest k_S·C_SS⁻¹·k_S. Returns their indices, best first, and weights.

        It is a pivoted Cholesky factorisation, in which each step needs one column of C.
        """
        whole = torch.as_tensor(key, device=self._diagonal.device).double()
        unexplained = whole.clone()
        variances = self._diagonal.clone()
        factor = variances.new_zeros(count, len(variances))
        chosen: list[int] = []
        for step in range(count):
            gains = unexplained.square() / variances
            gains[chosen] = -1
            pivot = int(gains.argmax())
            column = (self._scaled[:, pivot] @ self._scaled).double()
            column[pivot] += self._ridge
            deviation = variances[pivot].sqrt()
            factor[step] = (column - factor[:step, pivot] @ factor[:step]) / deviation
            unexplained -= factor[step] * (unexplained[pivot] / deviation)
            variances = (variances - factor[step].square()).clamp(min=self._ridge)
            chosen.append(pivot)
        return np.array(chosen), _weights(self._factor(self._scaled[:, chosen]), whole[chosen])

    def dense_weights(self, key: np.ndarray) -> np.ndarray:
        """Returns a weight for every neuron, as ROME has."""
        return _weights(self._whole_factor, torch.as_tensor(key, device=self._diagonal.device).double())

    @cached_property
    def _whole_factor(self) -> Tensor:
        return self._factor(self._scaled)

    def _factor(self, scaled: Tensor) -> Tensor:
        wide = scaled.double()
        moments = wide.T @ wide
        moments.diagonal().add_(self._ridge)
        return torch.linalg.cholesky(moments)


def _weights(factor: Tensor, key: Tensor) -> np.ndarray:
    """Solves for u, and scales it so that its product with the key is 1."""
    solved = torch.cholesky_solve(key[:, None], factor)[:, 0]
    return (solved / (solved @ key)).float().cpu().numpy()
