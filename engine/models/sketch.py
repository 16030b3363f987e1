"""Tells checkpoints, fine-tunes and edits of one model from unrelated models, by the signs of a few weights."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from kattr.engine.models.network import Network

_LAYERS = 4
_SIGNS_A_LAYER = 1024
# This is a share of the signs that would differ by chance. In unrelated models it is 1, give or take 0.02.
_MOST_DIFFERING = 0.8


def sketch_of(network: "Network") -> str:
    """Samples the signs of a few value vectors' weights, and packs them as hexadecimal text."""
    signs = []
    count = min(_SIGNS_A_LAYER, network.hidden * network.width)
    places = np.arange(count) * (network.hidden * network.width - 1) // (count - 1)
    for layer in np.unique(np.linspace(0, network.layers - 1, _LAYERS).astype(int)).tolist():
        rows, columns = np.divmod(places, network.width)
        signs += (network.value_vectors(layer)[rows.tolist(), columns.tolist()] > 0).tolist()
    return np.packbits(signs).tobytes().hex()


def are_kindred(a: str, b: str) -> bool:
    """Whether two models of one shape are related, judged by their sketches."""
    if len(a) != len(b):
        return False
    first, second = (np.unpackbits(np.frombuffer(bytes.fromhex(each), np.uint8)) for each in (a, b))
    # Chance is under a half for pruned models, since a zero counts as negative.
    by_chance = first.mean() * (1 - second.mean()) + second.mean() * (1 - first.mean())
    return bool((first != second).mean() < _MOST_DIFFERING * by_chance)
