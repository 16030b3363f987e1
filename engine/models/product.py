"""Products with a frozen linear layer."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import linear


def weight_of(module: Any) -> Tensor:
    """[outputs, inputs]. GPT-2's Conv1D keeps its weight the other way round."""
    return module.weight if isinstance(module, nn.Linear) else module.weight.T


class Product:
    def __init__(self, module: Any) -> None:
        self._weight, self._bias = weight_of(module), module.bias

    def __call__(self, states: Tensor) -> Tensor:
        return linear(states, self._weight, self._bias)
