"""A norm's module, taken apart into what it divides by and what it multiplies by."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Norm:
    """A LayerNorm, an RMS norm of any family, or `nn.Identity`."""

    module: nn.Module
    epsilon: float

    @property
    def centres(self) -> bool:
        return isinstance(self.module, nn.LayerNorm)

    def weight(self, like: Tensor) -> Tensor:
        """Returns the factor of each coordinate. An RMS norm is asked for it, since Gemma's stores it less 1."""
        if isinstance(self.module, nn.LayerNorm):
            return self.module.weight.to(like)
        return self.module.forward(like.new_ones(like.shape[-1])) * (1 + self.epsilon) ** 0.5

    def standardised(self, stream: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the stream at unit size, and the factor that brought it there. With no norm they are 0 and 1."""
        if isinstance(self.module, nn.Identity):
            return torch.zeros_like(stream), torch.ones_like(stream[..., :1])
        if self.centres:
            stream = stream - stream.mean(-1, keepdim=True)
        factor = (stream.square().mean(-1, keepdim=True) + self.epsilon).rsqrt()
        return stream * factor, factor

    def gain(self, stream: Tensor) -> Tensor:
        """Returns the factor by which an RMS norm multiplies this input, in each coordinate."""
        return self.weight(stream) * self.standardised(stream)[1]
