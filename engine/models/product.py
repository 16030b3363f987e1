"""Products with a frozen weight, by the fastest exact routine that the machine has."""

import timeit
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from kattr.engine.machine import limits

# oneDNN makes a kernel for each new shape, so it must be clearly quicker to be worth it.
_WORTHWHILE_GAIN = 1.1
# A product with few rows tells the two routines apart most clearly.
_TIMED_ROWS = 48
_TYPICAL_ROWS = 512


def weight_of(module: Any) -> Tensor:
    """Returns a linear layer's weight as [outputs, inputs]. GPT-2's Conv1D keeps it the other way round."""
    return module.weight if isinstance(module, nn.Linear) else module.weight.T


class Product:
    """A linear layer's two products: with its weight on the way up, and with the transpose on the way back.

    A weight that is narrower than the states is widened for each product, which is exact. With `rounds`, the
    states are narrowed to meet it instead.
    """

    def __init__(self, module: Any, rounds: bool = False, may_use_onednn: bool = False, may_pack: bool = False) -> None:
        """With `may_pack`, oneDNN keeps two more copies of the weight, in the layout that it reads fastest."""
        self.weight = weight_of(module)
        self.bias = module.bias
        self._rounds = rounds
        # When oneDNN is refused memory for a kernel, it crashes or fails from then on, so smaller batches cannot help.
        is_safe = not limits.address_space_is_limited()
        self.by_onednn = may_use_onednn and self.weight.is_cpu and is_safe and onednn_pays()
        self._packs = may_pack and self.by_onednn

    def __call__(self, states: Tensor) -> Tensor:
        return _Frozen.apply(states, self) if states.requires_grad else self.forward(states)

    def forward(self, states: Tensor) -> Tensor:
        return self._product(states, self._upward, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return self._product(gradient, self._downward, None)

    @cached_property
    def _upward(self) -> Tensor:
        return _packed(self.weight) if self._packs else self.weight

    @cached_property
    def _downward(self) -> Tensor:
        return _packed(self.weight.T) if self._packs else self.weight.T

    def _product(self, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        states = states.contiguous()  # or else torch makes a small product for each row
        if self.by_onednn:
            return _onednn_linear(states, weight, bias)
        if not self._rounds or weight.dtype == states.dtype:
            return linear(states, weight.to(states.dtype), bias)
        narrow = states.to(weight.dtype)
        # Most CPUs have no such product. Widening both sides sums as a GPU does, and is far quicker than emulation.
        result = linear(narrow, weight) if weight.is_cuda else linear(narrow.float(), weight.float()).to(weight.dtype)
        return result.to(states.dtype) if bias is None else result + bias


class _Frozen(torch.autograd.Function):
    """A product with a frozen weight, which saves nothing for the backward pass, not even a widened weight."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, product: Product) -> Tensor:
        ctx.product = product
        return product.forward(states)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.product.backward(gradient), None


@cache
def onednn_pays() -> bool:
    plain, by_onednn = product_rates()
    return by_onednn > _WORTHWHILE_GAIN * plain


def product_rates(rows: int = _TIMED_ROWS, repeats: int = 12) -> tuple[float, float]:
    """FLOP/s of a feed-forward product and its transpose on the CPU: by torch's default routine, and by oneDNN's."""
    weight = torch.ones(768, 3072)
    narrow = torch.ones(rows, 768)
    wide = torch.ones(rows, 3072)

    def both_ways(routine: Callable[[Tensor, Tensor, None], Tensor]) -> None:
        routine(wide, weight, None)
        routine(narrow, weight.T, None)

    routines = [linear, _onednn_linear] if torch.backends.mkldnn.is_available() else [linear]
    # They take turns, so that a busy moment does not count against one of them.
    turns = [[timeit.timeit(partial(both_ways, each), number=1) for each in routines] for _ in range(repeats)]
    rates = (4 * rows * weight.numel() / torch.tensor(turns).amin(0)).tolist()
    return rates[0], rates[1] if len(rates) > 1 else 0.0


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)


def _onednn_linear(states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
