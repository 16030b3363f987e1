"""Models whose blocks read the residual stream and add to it. No norm lies on the stream itself, so it is a sum."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from kattr.engine.models.batch import Batch
from kattr.engine.models.network import FastNetwork, split_heads
from kattr.engine.models.product import weight_of

# The query, the key and the value, each [rows, heads, length, head size]. Keys and values may have fewer heads.
Heads = tuple[Tensor, Tensor, Tensor]
NO_NORM = nn.Identity()


@dataclass(frozen=True)
class Block:
    """One layer's modules, in the order that they run."""

    attention_norm: nn.Module
    projections: Sequence[nn.Module]  # of the query, the key and the value, or one for all three
    head_size: int
    attention_output: nn.Module
    feed_forward_norm: nn.Module
    ups: Sequence[nn.Module]  # A gated block has the gate's and then the other, or one for both.
    activation: Callable[[Tensor], Tensor]
    down: nn.Module
    attention_output_norm: nn.Module = NO_NORM
    output_norm: nn.Module = NO_NORM


class PreNormNetwork(FastNetwork):
    is_parallel = False  # whether a feed-forward block reads the stream before its layer's attention has added to it

    def __init__(self, model: Any, blocks: Sequence[Block], final_norm: nn.Module) -> None:
        super().__init__(model, [block.down for block in blocks])
        self.blocks = blocks
        self.final_norm = final_norm
        self.output_norms = [block.output_norm for block in blocks if block.output_norm is not NO_NORM]

    @abstractmethod
    def attend_apart(self, layer: int, stream: Tensor, heads: Heads, batch: Batch) -> Tensor:
        """Returns attention's result when each head has a key and a value of its own, as `split` gives them."""

    def entering(self, layer: int, stream: Tensor) -> Tensor:
        """Turns the stream that the layer below has added to into the one that this layer reads. It is linear."""
        return stream

    def split(self, layer: int, projected: Sequence[Tensor]) -> Heads:
        """Divides the outputs of a layer's `projections` among its heads. It only rearranges their coordinates."""
        parts = [split_heads(each, self.blocks[layer].head_size) for each in projected]
        if len(parts) == 1:
            keys = (parts[0].shape[1] - self.head_count) // 2
            parts = [*parts[0].split([self.head_count, keys, keys], 1)]
        query, key, value = parts
        return query, key, value

    def head_weights(self, layer: int) -> Heads:
        """Returns the projections' weights, each as [heads, hidden, head size]."""
        query, key, value = self.split(layer, [weight_of(each).T[None] for each in self.blocks[layer].projections])
        return query[0], key[0], value[0]

    def group_size(self, layer: int) -> int:
        """Counts the heads that share one key and one value."""
        return self.head_count // len(self.head_weights(layer)[1])

    def projected_heads(self, layer: int, stream: Tensor) -> Heads:
        """Returns the heads as the projections give them, before any rotation or scaling."""
        block = self.blocks[layer]
        states = block.attention_norm(stream)
        return self.split(layer, [self.linear(each, states) for each in block.projections])

    def attention_output(self, layer: int, mixed: Tensor) -> Tensor:
        """What the layer's attention adds to the stream."""
        block = self.blocks[layer]
        return block.attention_output_norm(self.steered_linear(block.attention_output, mixed))

    def ups(self, layer: int, stream: Tensor) -> list[Tensor]:
        """Returns what the neurons' activations are made of: the non-linearity's input, and any second factor."""
        block = self.blocks[layer]
        states = block.feed_forward_norm(stream)
        return [part for each in block.ups for part in self.linear(each, states).split(self.width, -1)]

    def up_weights(self, layer: int) -> list[Tensor]:
        """Returns the weights of what `ups` lists, each as [width, hidden]."""
        return [part for each in self.blocks[layer].ups for part in weight_of(each).split(self.width)]

    def activations(self, layer: int, ups: Sequence[Tensor]) -> Tensor:
        activated = self.blocks[layer].activation(ups[0])
        return activated * ups[1] if self.gated else activated

    def feed(self, layer: int, stream: Tensor, mixed: Tensor) -> tuple[Tensor, Tensor]:
        stream = self.entering(layer, stream)
        attended = stream + self.attention_output(layer, mixed)
        activations = self.activations(layer, self.ups(layer, stream if self.is_parallel else attended))
        return attended + self.output(layer, activations), activations

    def read_out(self, stream: Tensor) -> Tensor:
        return self.final_norm(self.entering(self.layers, stream))
