"""Rounds weights to bfloat16 so that a small change to them keeps its effect.

An adapter or a short fine-tune moves most weights of a bfloat16 model by less than half a step, and rounding to the
nearest would move them all back. Here a weight that is a tenth of the way to the next step goes there one time in ten.
A product sums thousands of weights, so it keeps the change, with about as much noise as any rounding gives.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

_DROPPED_BITS = 16
# This is 2³² over the golden ratio. Its multiples spread evenly and, unlike random numbers, alike on every device.
_GOLDEN_STEP = -1_640_531_527


def block_linears(model: nn.Module) -> list[nn.Module]:
    """All linear layers but the vocabulary head."""
    head = model.get_output_embeddings()  # type: ignore[operator]
    return [each for each in model.modules() if isinstance(each, nn.Linear | Conv1D) and each is not head]


def widen_all_but(modules: Sequence[nn.Module], model: nn.Module) -> None:
    narrow = {id(module.weight) for module in modules}
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.is_floating_point() and id(tensor) not in narrow:
            tensor.data = tensor.data.float()


def round_weights(model: nn.Module) -> None:
    for module in block_linears(model):
        round_weight(module)


def round_weight(module: nn.Module) -> None:
    """Gives the module a rounded copy of its weight. The original may be a caller's, so it is not written to."""
    weight = module.get_parameter("weight")
    weight.data = rounded(weight.data)


def rounded(weight: Tensor) -> Tensor:
    if weight.dtype == torch.bfloat16:
        return weight
    bits = torch.arange(weight.numel(), dtype=torch.int32, device=weight.device).view(weight.shape)
    bits *= _GOLDEN_STEP
    bits >>= _DROPPED_BITS
    bits &= 2**_DROPPED_BITS - 1
    bits += weight.float().view(torch.int32)
    bits &= -(2**_DROPPED_BITS)
    return bits.view(torch.float32).bfloat16()
