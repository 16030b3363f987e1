"""The ways to multiply float32 rows by a frozen weight. `tuning.py` chooses among them."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from kattr.engine.models.rounding import rounded

HALVES = (torch.float16, torch.bfloat16)
_TYPICAL_ROWS = 512
# Tensor cores round their running sums towards zero, so a sum over a whole vocabulary is taken in parts.
_LONGEST_SUM = 16_384
# A row is scaled to this size before float16 holds it, since that type has a narrow range.
_FLOAT16_PEAK = 2.0**14
_LEAST_PEAK = 1e-30


class Routine:
    """torch's own product. A half weight is widened for it, which is exact."""

    def can_read(self, weight: Tensor) -> bool:
        """Whether `multiply` takes this weight as it is."""
        return weight.dtype not in HALVES

    def convert(self, weight: Tensor) -> Tensor:
        """Makes a copy that `multiply` can read. Its last two axes are the weight's."""
        return weight.float()

    def pack(self, weight: Tensor) -> Tensor:
        """Lays a readable weight out as `multiply` reads it fastest, if there is room for a copy."""
        return weight

    def multiply(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """[rows, inputs] and [outputs, inputs] -> [rows, outputs]"""
        return linear(rows, weight, bias)


class OneDnn(Routine):
    """oneDNN's product, which on some CPUs is twice as fast as torch's own."""

    def pack(self, weight: Tensor) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)

    def multiply(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class RoundedOneDnn(OneDnn):
    """Rounds both sides and the result to bfloat16, on a CPU that has instructions for it."""

    def can_read(self, weight: Tensor) -> bool:
        return weight.dtype == torch.bfloat16

    def convert(self, weight: Tensor) -> Tensor:
        return rounded(weight)

    def multiply(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _widened(super().multiply(rows.bfloat16(), weight, None), bias)


class Rounded(Routine):
    """Rounds the rows and the result to bfloat16, to meet a weight of that type."""

    def can_read(self, weight: Tensor) -> bool:
        # Most CPUs have no such product. Widening both sides sums as a GPU does, and is far quicker than emulation.
        return weight.is_cuda

    def multiply(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _widened(linear(rows.bfloat16().to(weight.dtype), weight).bfloat16(), bias)


class Split(Routine):
    """Uses a GPU's tensor cores at about float32's accuracy, by writing each row as the sum of two half rows.

    A half weight is exact as it is. A float32 one is split too, and the product of the two small parts is left out.
    """

    def can_read(self, weight: Tensor) -> bool:
        return weight.dtype in HALVES

    def convert(self, weight: Tensor) -> Tensor:
        return _two_parts(weight, torch.bfloat16)

    def multiply(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        large, *rest = weight if weight.ndim == 3 else [weight]
        scale = None
        if weight.dtype == torch.float16:
            scale = rows.abs().amax(1, keepdim=True).clamp(min=_LEAST_PEAK) / _FLOAT16_PEAK
            rows = rows / scale
        parts = _two_parts(rows, weight.dtype)
        both = _summed_in_parts(parts.flatten(0, 1), large)
        result = both[: len(rows)] + both[len(rows) :]
        for small in rest:
            result += _summed_in_parts(parts[0], small)
        if scale is not None:
            result *= scale
        return result if bias is None else result.add_(bias)


PLAIN = Routine()
ONEDNN = OneDnn()
ROUNDED = Rounded()
ROUNDED_ONEDNN = RoundedOneDnn()
SPLIT = Split()


def tensor_core_product(rows: Tensor, weight: Tensor) -> Tensor:
    """Multiplies half matrices, and gives the sums in float32. Only CUDA can, and only since torch 2.8."""
    return torch.mm(rows, weight.T, out_dtype=torch.float32)


def _summed_in_parts(rows: Tensor, weight: Tensor) -> Tensor:
    first, *others = map(tensor_core_product, rows.split(_LONGEST_SUM, 1), weight.split(_LONGEST_SUM, 1))
    return sum(others, first)


def _two_parts(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Returns the rounded values and what the rounding left over, stacked."""
    parts = values.new_empty((2, *values.shape), dtype=dtype)
    parts[0] = values
    torch.sub(values, parts[0], out=parts[1])
    return parts


def _widened(result: Tensor, bias: Tensor | None) -> Tensor:
    wide = result.float()
    return wide if bias is None else wide.add_(bias)
