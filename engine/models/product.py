"""Products with a frozen weight, by the fastest exact routine that the machine has."""

import timeit
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

# Packing keeps two more copies of each weight, so it must be clearly quicker to be worth it.
_WORTHWHILE_GAIN = 1.3
_TYPICAL_ROWS = 512


def weight_of(module: Any) -> Tensor:
    """[outputs, inputs]. GPT-2's Conv1D keeps its weight the other way round."""
    return module.weight if isinstance(module, nn.Linear) else module.weight.T


class Product:
    """A linear layer's two products: with its weight on the way up, and with the transpose on the way back.

    A weight that is narrower than the states is widened for each product, which is exact. With `rounds`, the
    states are narrowed to meet it instead.
    """

    def __init__(self, module: Any, rounds: bool = False, may_pack: bool = False) -> None:
        self.weight = weight_of(module)
        self.bias = module.bias
        self._rounds = rounds
        self.packed = may_pack and self.weight.is_cpu and self.weight.dtype == torch.float32 and packing_pays()

    def __call__(self, states: Tensor) -> Tensor:
        return _Frozen.apply(states, self) if states.requires_grad else self.forward(states)

    def forward(self, states: Tensor) -> Tensor:
        if self.packed:
            return _packed_product(states, self._packed_weight, self.bias)
        return self._plain(states, self.weight, self.bias)

    def backward(self, gradient: Tensor) -> Tensor:
        if self.packed:
            return _packed_product(gradient, self._packed_transpose, None)
        return self._plain(gradient, self.weight.T, None)

    def _plain(self, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not self._rounds or weight.dtype == states.dtype:
            return linear(states, weight.to(states.dtype), bias)
        narrow = states.to(weight.dtype)
        # Most CPUs have no such product. Widening both sides sums as a GPU does, and is far quicker than emulation.
        result = linear(narrow, weight) if weight.is_cuda else linear(narrow.float(), weight.float()).to(weight.dtype)
        return result.to(states.dtype) if bias is None else result + bias

    @cached_property
    def _packed_weight(self) -> Tensor:
        return _pack(self.weight)

    @cached_property
    def _packed_transpose(self) -> Tensor:
        return _pack(self.weight.T)


class _Frozen(torch.autograd.Function):
    """Saves nothing for the backward pass, not even a widened weight."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, product: Product) -> Tensor:
        ctx.product = product
        return product.forward(states)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.product.backward(gradient), None


@cache
def packing_pays() -> bool:
    plain, packed = product_rates()
    return packed > _WORTHWHILE_GAIN * plain


def product_rates(rows: int = _TYPICAL_ROWS, repeats: int = 4) -> tuple[float, float]:
    """FLOP/s of a feed-forward product on the CPU: by torch's default routine, and by oneDNN's with a packed weight."""
    states = torch.ones(rows, 3072)
    weight = torch.ones(768, 3072)
    routines = [lambda: linear(states, weight)]
    if torch.backends.mkldnn.is_available():
        packed = _pack(weight)
        routines.append(lambda: _packed_product(states, packed, None))
    # In turns, so that a busy moment does not count against one of them.
    seconds = torch.tensor([[timeit.timeit(each, number=1) for each in routines] for _ in range(repeats)]).amin(0)
    rates = (2 * rows * weight.numel() / seconds).tolist()
    return rates[0], rates[1] if len(rates) > 1 else 0.0


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)


def _packed_product(states: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(states.contiguous(), packed, bias, "none", [], "")
