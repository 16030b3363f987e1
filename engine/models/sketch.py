"""Tells checkpoints, fine-tunes and edits of one model from unrelated models, by the signs of a few weights."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from kattr.engine.models.network import Network

_LAYERS = 4
_SIGNS_A_LAYER = 1024
# Unrelated models agree on half of the signs, give or take 0.01.
_KINDRED = 0.6


def sketch_of(network: "Network") -> str:
    signs = []
    count = min(_SIGNS_A_LAYER, network.hidden * network.width)
    places = np.arange(count) * (network.hidden * network.width - 1) // (count - 1)
    for layer in np.unique(np.linspace(0, network.layers - 1, _LAYERS).astype(int)).tolist():
        rows, columns = np.divmod(places, network.width)
        signs += (network.value_vectors(layer)[rows.tolist(), columns.tolist()] > 0).tolist()
    return np.packbits(signs).tobytes().hex()


def are_kindred(a: str, b: str) -> bool:
    """Of two models of one shape."""
    differing = (int(a, 16) ^ int(b, 16)).bit_count()
    return len(a) == len(b) and 1 - differing / (4 * len(a)) > _KINDRED
