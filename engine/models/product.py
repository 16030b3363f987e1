"""A linear layer's products with its frozen weight, by one of the routines."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from kattr.engine.models.routines import PLAIN, Routine

# A weight that must be converted for each product is taken in squares of this side, so no whole copy is ever held.
_CPU_TILE = 1024
_GPU_TILE = 8192
# With fewer rows than this, splitting a float32 weight afresh would take longer than torch's own product.
_ROWS_WORTH_SPLITTING = 512


def weight_of(module: Any) -> Tensor:
    """Returns a linear layer's weight as [outputs, inputs]. GPT-2's Conv1D keeps it the other way round."""
    return module.weight if isinstance(module, nn.Linear) else module.weight.T


class Product:
    """The product with the weight on the way up, and with its transpose on the way back.

    The weight may lie on another card than the states. The result is always beside the states.
    """

    def __init__(self, module: Any, routine: Routine = PLAIN, may_copy: bool = False) -> None:
        """With `may_copy`, the weight is converted and packed once, and those copies are kept."""
        self.weight = weight_of(module)
        self.bias = module.bias
        self.routine = routine
        self._may_copy = may_copy

    def __call__(self, states: Tensor, way_back: "Product") -> Tensor:
        """Differentiably computes `module(states)`. `way_back` may give the gradient by another routine."""
        if not states.requires_grad:
            return self.forward(states)
        return _Frozen.apply(states.to(self.weight.device), self, way_back).to(states.device)

    def forward(self, states: Tensor) -> Tensor:
        return self._beside(states, self._upward, self.bias)

    def without_bias(self, states: Tensor) -> Tensor:
        return self._beside(states, self._upward, None)

    def backward(self, gradient: Tensor) -> Tensor:
        return self._beside(gradient, self._downward, None)

    @cached_property
    def _converted(self) -> Tensor:
        return self.weight if self.routine.can_read(self.weight) else self.routine.convert(self.weight)

    @cached_property
    def _upward(self) -> Tensor:
        return self.routine.pack(self._converted) if self._may_copy else self.weight

    @cached_property
    def _downward(self) -> Tensor:
        return self.routine.pack(self._converted.mT) if self._may_copy else self.weight.T

    def _beside(self, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if states.device == self.weight.device:
            return self._product(states, weight, bias)
        return self._product(states.to(self.weight.device), weight, bias).to(states.device)

    def _product(self, states: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        rows = states.reshape(-1, states.shape[-1]).contiguous()
        if self._may_copy or self.routine.can_read(weight):
            result = self.routine.multiply(rows, weight, bias)
        elif weight.dtype == rows.dtype and len(rows) < _ROWS_WORTH_SPLITTING:
            result = PLAIN.multiply(rows, weight, bias)
        else:
            result = self._by_tiles(rows, weight, bias)
        return result.view(*states.shape[:-1], result.shape[-1])

    def _by_tiles(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        side = _CPU_TILE if rows.is_cpu else _GPU_TILE
        result = rows.new_zeros(len(rows), len(weight))
        for part, strip in zip(rows.split(side, 1), weight.split(side, 1), strict=True):
            part = part.contiguous()
            for total, tile in zip(result.split(side, 1), strip.split(side), strict=True):
                total += self.routine.multiply(part, self.routine.convert(tile), None)
        return result if bias is None else result.add_(bias)


class _Frozen(torch.autograd.Function):
    """A product with a frozen weight, which saves nothing for the backward pass, not even a widened weight."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, product: Product, way_back: Product) -> Tensor:
        ctx.way_back = way_back
        # autograd forbids later changes in place to a view that was made here.
        return product.forward(states).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.way_back.backward(gradient), None, None
