"""DistilBERT: BERT's blocks under other names."""

from typing import Any

from kattr.engine.models.post_norm import Block, PostNormEncoder


def distilbert(model: Any) -> PostNormEncoder:
    blocks = [
        Block(
            query=layer.attention.q_lin,
            key=layer.attention.k_lin,
            value=layer.attention.v_lin,
            attention_output=layer.attention.out_lin,
            attention_norm=layer.sa_layer_norm,
            up=layer.ffn.lin1,
            activation=layer.ffn.activation,
            down=layer.ffn.lin2,
            closing_norm=layer.output_layer_norm,
        )
        for layer in model.distilbert.transformer.layer
    ]
    return PostNormEncoder(model, blocks, [model.vocab_transform, model.activation, model.vocab_layer_norm])
