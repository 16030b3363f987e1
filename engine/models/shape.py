"""A model's size, from its config.json alone. This needs no torch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kattr.engine.records.space import Space

_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_HIDDEN = ("hidden_size", "n_embd", "dim", "d_model")
_HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads", "attention_heads")
_WIDTH = ("intermediate_size", "n_inner", "hidden_dim", "ffn_dim", "ffn_hidden_size")
# These are four times as wide as their hidden size, unless their config names a width.
_FOURFOLD = ("gpt2", "gpt_neo", "gptj", "gpt_bigcode", "codegen", "bloom", "falcon", "mpt")
_UNGATED = (
    *_FOURFOLD, "bert", "roberta", "xlm-roberta", "camembert", "distilbert", "electra", "deberta", "deberta-v2",
    "gpt_neox", "opt", "xglm", "phi", "starcoder2",
)  # fmt: skip


class Shape(NamedTuple):
    layers: int
    hidden: int
    width: int
    gated: bool  # A type that is not listed counts as gated, as most recent ones are.
    heads: int

    @property
    def space(self) -> Space:
        return Space(self.layers, self.width)


BERT_SHAPE = Shape(12, 768, 3072, False, 12)


def shape_in(config: Mapping[str, Any]) -> Shape | None:
    """Returns the text model's shape, or None if the config leaves a part of it to transformers' defaults."""
    text = config.get("text_config") or config
    if not isinstance(text, Mapping):
        return None
    kind = text.get("model_type")
    layers = _count(text, _LAYERS)
    hidden = _count(text, _HIDDEN)
    width = _count(text, _WIDTH)
    if not width and kind in _FOURFOLD:
        width = 4 * hidden
    heads = _count(text, _HEADS) or BERT_SHAPE.heads
    return Shape(layers, hidden, width, kind not in _UNGATED, heads) if layers and hidden and width else None


def _count(config: Mapping[str, Any], keys: Sequence[str]) -> int:
    """Returns the first of these keys' values that is a count, or 0."""
    values = (config.get(key) for key in keys)
    return next((value for value in values if isinstance(value, int) and 0 < value < 2**31), 0)
