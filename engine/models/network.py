"""What the attribution code needs from an architecture."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from kattr.engine.attribution.batch import Batch


class Network(ABC):
    """A model cut just after each feed-forward block's output joins the residual stream.

    Scaling a layer's activations only shifts the stream at that cut, so the fast path resumes from there.
    """

    def __init__(self, model: nn.Module, down_projections: list[nn.Linear], unembedding: nn.Linear) -> None:
        self.model = model.eval().requires_grad_(False)
        self.down_projections = down_projections
        self.unembedding = unembedding
        self.layers = len(down_projections)
        self.hidden, self.width = down_projections[0].weight.shape
        self.device = unembedding.weight.device

    @abstractmethod
    def embed(self, batch: Batch) -> Tensor:
        """The stream that enters layer 0: [rows, length, hidden]."""

    @abstractmethod
    def advance(self, layer: int, stream: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The stream after `layer`, and that layer's activations at the same positions.

        The last layer returns the answer positions only, since nothing reads the others.
        """

    @abstractmethod
    def read_out(self, stream: Tensor) -> Tensor:
        """The last layer's stream as the unembedding's input: [rows, pieces, hidden]."""
