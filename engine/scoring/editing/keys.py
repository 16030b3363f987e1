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

# The budget is in token-layers of a backward pass. A forward pass keeps one layer at a time, but more of it.
_COST_OF_A_TOKEN = 8
_RIDGE = 0.1  # of the median of C's diagonal
_LEAST_RIDGE = 1e-3  # of its mean, since most neurons of a ReLU layer may never fire


class _Enough(Exception):
    """Ends a pass at the layer that it was made for."""


@torch.no_grad()
def activations_in(network: Network, passages: Sequence[Passage], layer: int, budget: int) -> Tensor:
    """Returns one layer's activations at every token of the passages, as [tokens, width].

    They are kept on the host, since a card that the model fills has room for one batch only.
    """
    found = []

    def keep(activations: Tensor) -> None:
        found.append(activations[tokens.attended.to(activations.device)].to("cpu", network.dtype))
        raise _Enough

    for _, tokens in text_batches(network, passages, budget // _COST_OF_A_TOKEN):
        try:
            run_layers(network, tokens, {Site(Place.NEURONS, layer): keep})
        except _Enough:
            continue
    return finite(torch.cat(found))


class Background:
    """How a layer's neurons fire on other text. Only `dense_weights` forms C.

    Both methods take the key, and the activations at its lookalikes, which count as further tokens of the text.
    """

    def __init__(self, activations: Tensor) -> None:
        self._text = activations
        squares = _squares(activations)
        # The text's sums stand for C, since a factor on C leaves the weights as they are.
        self._ridge = max(_RIDGE * float(squares.median()), _LEAST_RIDGE * float(squares.mean()))

    def few_weights(self, key: Tensor, lookalikes: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Chooses neurons one by one for the largest k_S·C_SS⁻¹·k_S. Returns their indices, best first, and weights.

        It is a pivoted Cholesky factorisation, in which each step needs one column of C.
        """
        others = torch.cat([self._text, lookalikes])
        unexplained = key.double().clone()
        variances = _squares(others) + self._ridge
        factor = variances.new_zeros(count, len(variances))
        chosen: list[int] = []
        for step in range(count):
            gains = unexplained.square() / variances
            gains[chosen] = -1
            pivot = int(gains.argmax())
            column = (others[:, pivot] @ others).double()
            column[pivot] += self._ridge
            deviation = variances[pivot].sqrt()
            factor[step] = (column - factor[:step, pivot] @ factor[:step]) / deviation
            unexplained -= factor[step] * (unexplained[pivot] / deviation)
            variances = (variances - factor[step].square()).clamp(min=self._ridge)
            chosen.append(pivot)
        return np.array(chosen), self._weights(_products(others[:, chosen]), key[chosen])

    def dense_weights(self, key: Tensor, lookalikes: Tensor) -> np.ndarray:
        """Returns a weight for every neuron, as ROME has."""
        return self._weights(_products(lookalikes).add_(self._text_products), key)

    @cached_property
    def _text_products(self) -> Tensor:
        return _products(self._text)

    def _weights(self, products: Tensor, key: Tensor) -> np.ndarray:
        """Solves for u, and scales it so that its product with the key is 1."""
        key = key.double()
        products.diagonal().add_(self._ridge)
        solved = torch.cholesky_solve(key[:, None], torch.linalg.cholesky(products))[:, 0]
        return finite(solved / (solved @ key)).float().numpy()


def _squares(activations: Tensor) -> Tensor:
    return torch.linalg.vector_norm(activations, dim=0).double().square()


def _products(activations: Tensor) -> Tensor:
    wide = activations.double()
    return wide.T @ wide
