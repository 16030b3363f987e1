"""The memory that computing takes beside a model's weights. This needs no torch."""

# A pass may keep this share of the free memory for its way back. Scores, samples and passing tensors take the rest.
SHARE_FOR_A_PASS = 0.3
# With less room than for this many tokens in every layer, an ordinary prompt could not be scored.
_FEWEST_TOKENS = 64


def floats_per_token_layer(hidden: int, width: int, gated: bool) -> int:
    """Counts the floats that a backward pass keeps. A gated block keeps three tensors of its width, and others one."""
    return 7 * hidden + width * (3 if gated else 1)


def floats_per_graph_token(
    layers: int, hidden: int, width: int, gated: bool, heads: int, neurons: int, nodes: int
) -> int:
    """Counts the floats that scoring a graph holds for a token, with so many split `neurons` and `nodes` of a rule."""
    sums = layers * (4 + 2 * nodes) * hidden
    backward_pass = layers * (floats_per_token_layer(hidden, width, gated) + 6 * hidden + (2 * width if neurons else 0))
    # Every source has a copy of the stream. So have one layer's targets, a few times over.
    copies = (layers * (heads + 1) + 9 * heads + 4 * neurons) * hidden
    return sums + max(backward_pass, copies)


def bytes_to_compute(layers: int, hidden: int, width: int, gated: bool) -> int:
    """Returns the room that a device must have left, once the weights are on it."""
    kept = 4 * floats_per_token_layer(hidden, width, gated) * layers * _FEWEST_TOKENS
    return int(kept / SHARE_FOR_A_PASS)
