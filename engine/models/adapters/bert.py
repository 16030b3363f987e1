"""BERT, and RoBERTa and XLM-R, which differ from it only in their embeddings and head."""

from typing import Any

from torch.nn.functional import gelu

from kattr.engine.models.post_norm import Block, PostNormEncoder


def bert(model: Any) -> PostNormEncoder:
    return PostNormEncoder(model, _blocks(model), [model.cls.predictions.transform])


def roberta(model: Any) -> PostNormEncoder:
    return PostNormEncoder(model, _blocks(model), [model.lm_head.dense, gelu, model.lm_head.layer_norm])


def _blocks(model: Any) -> list[Block]:
    return [
        Block(
            query=layer.attention.self.query,
            key=layer.attention.self.key,
            value=layer.attention.self.value,
            attention_output=layer.attention.output.dense,
            attention_norm=layer.attention.output.LayerNorm,
            up=layer.intermediate.dense,
            activation=layer.intermediate.intermediate_act_fn,
            down=layer.output.dense,
            closing_norm=layer.output.LayerNorm,
        )
        for layer in model.base_model.encoder.layer
    ]
