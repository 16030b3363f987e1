"""The sites at which a model's tensors can be read or changed, and the modules that those tensors pass through."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from torch import nn

from kattr.engine.models.network import Network


class Place(Enum):
    """The kinds of site, in the order that a forward pass meets them."""

    EMBEDDINGS = auto()  # the word embeddings, before positions are added
    STREAM = auto()  # the residual stream, as it enters a layer
    ATTENTION = auto()  # attention's output, with its heads side by side, before the output projection
    GATE = auto()  # the output of the non-linearity, if the network has `gates`
    NEURONS = auto()  # the activations that enter the down projection
    DOWN_PROJECTION = auto()  # the output of the down projection
    FEED_FORWARD = auto()  # what the block adds to the stream: the same, but after the output norm if there is one
    FINAL_STATES = auto()  # the input of the unembedding


@dataclass(frozen=True)
class Site:
    place: Place
    layer: int = 0  # The embeddings and the final states have only layer 0.


def locate(network: Network, site: Site) -> tuple[nn.Module, Literal["input", "output"]]:
    """Finds the module that has the site's tensor as its input or its output, and says which."""
    match site.place:
        case Place.EMBEDDINGS:
            return network.embedding, "output"
        case Place.STREAM:
            return network.layer_modules[site.layer], "input"
        case Place.ATTENTION:
            return network.attention_projections[site.layer], "input"
        case Place.GATE:
            return network.gates[site.layer], "output"
        case Place.NEURONS:
            return network.down_projections[site.layer], "input"
        case Place.DOWN_PROJECTION:
            return network.down_projections[site.layer], "output"
        case Place.FEED_FORWARD:
            return (network.output_norms or network.down_projections)[site.layer], "output"
        case Place.FINAL_STATES:
            return network.unembedding, "input"
