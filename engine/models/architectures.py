"""Decides from a config how a model is scored: by the fast path, by the reference path, or not at all."""

import inspect
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoModelForMaskedLM
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)

from kattr.engine.models import adapters
from kattr.engine.models.family import declares_causal
from kattr.engine.models.network import Network
from kattr.engine.models.own_code import needs_own_code
from kattr.prompts.errors import KattrError

_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_NORMED_OUTPUT = re.compile(r"post_(feedforward|mlp)_(layer)?norm")
_LONG_ENOUGH = 2048  # tokens, for a limit that no prompt is likely to meet
_DOWN_PROJECTION = re.compile(
    r".+\.\d+\.(output\.dense|fc2|(mlp|ffn|feed_forward)\.(down_proj|c_proj|dense_4h_to_h|fc2|fc_out|Wo|w2|lin2))"
)
_NORM_IS_NOT_HELD = (
    "has a norm directly on its feed-forward output, which is held only for Gemma 2 and 3 and OLMo 2 as usual"
)


@dataclass(frozen=True)
class Architecture:
    causal: bool
    loader: Any  # the class of transformers that builds it
    adapter: adapters.Adapter | None  # None for the reference path
    unusual_attention: bool = False  # its type has an adapter, which this config would make wrong
    sees_ahead: bool = False  # a causal head on attention that goes both ways
    is_ministral: bool = False  # its config says Mistral, but gives each layer its own kind of attention

    def network(self, model: Any) -> Network:
        return self.adapter(model) if self.adapter else Network(model, _down_projections(model))

    def outline(self, name: str, config: Any) -> Network:
        """Builds the network without weights, so that its shape is known, or it is refused, before any download."""
        with torch.device("meta"):
            model = self.loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
        if not self.adapter and any(_NORMED_OUTPUT.search(part) for part, _ in model.named_modules()):
            raise _refusal(name, f"({config.model_type}) {_NORM_IS_NOT_HELD}")
        if _ignores_positions(model):
            positions = config.position_embedding_type
            raise _refusal(name, f"is a {config.model_type} with {positions} positions, which transformers cannot run")
        if self.loader is AutoModelForImageTextToText and _sees_both_ways(config.to_dict()):
            raise _refusal(name, f"({config.model_type}) reads its prompt both ways, and is no causal language model")
        pixels = inspect.signature(model.forward).parameters.get("pixel_values")
        if pixels and pixels.default is pixels.empty:
            raise _refusal(name, f"({config.model_type}) needs an image with every prompt")
        found = self.adapter or (_down_projections(model) and isinstance(model.get_output_embeddings(), nn.Linear))
        if not found:
            raise _refusal(name, f"has the {config.model_type} architecture, whose feed-forward layers were not found")
        return self.network(model)


def recognise(name: str, config: dict[str, Any]) -> Architecture:
    kind = str(config.get("model_type", "unnamed"))
    text = _text_part(config)
    if config.get("is_encoder_decoder"):
        raise _refusal(name, f"is an encoder-decoder ({kind})")
    if needs_own_code(config):
        raise _refusal(name, f"({kind}) needs code of its own, which kattr never runs")
    if quantisation := config.get("quantization_config"):
        method = quantisation.get("quant_method", "by an unnamed method")
        raise _refusal(name, f"has quantised weights ({method}), and scores need the unquantised model's")
    if kind == "mixtral" or "moe" in kind or any(text.get(key) not in (None, 0, 1) for key in _EXPERT_COUNTS):
        raise _refusal(name, f"is a mixture of experts ({kind}), whose neurons differ from token to token")
    if kind == "longformer":
        raise _refusal(name, "is a Longformer, which pads every input to its attention window")
    loader = _loader(kind, config)
    if loader is None:
        raise _refusal(name, f"has the {kind} architecture, which is not a masked or causal language model")
    causal = loader is not AutoModelForMaskedLM
    adapter = (adapters.CAUSAL if causal else adapters.MASKED).get(kind)
    if kind == "mistral3" and text.get("model_type") != "mistral":
        adapter = None  # Ministral 3 has this type too, and scales its queries by their position
    reversed_attention = text.get("is_causal", config.get("is_causal")) not in (None, causal)
    reversed_attention |= bool(causal and adapter and _sees_both_ways(config))
    unusual = bool(adapter) and (reversed_attention or _short_rotation_limit(text) == 0)
    is_ministral = kind == "mistral" and "layer_types" in config
    return Architecture(
        causal, loader, None if unusual else adapter, unusual, causal and reversed_attention, is_ministral
    )


def longest_input(network: Network) -> int:
    """The most tokens that one input may have."""
    config = network.model.config.get_text_config()
    # RoBERTa counts positions from after its padding token.
    unused = getattr(getattr(network.model.base_model, "embeddings", None), "padding_idx", -1) + 1
    positions = getattr(config, "max_position_embeddings", None) or 10**9
    return min(positions - unused, _short_rotation_limit(config.to_dict()) or positions)


def _short_rotation_limit(config: dict[str, Any]) -> int | None:
    """Finds the fast path's longest input under longrope: 0 if it can take none, and None without longrope.

    A prefix's keys change once the whole input passes that length, so they cannot then be computed apart.
    """
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if "longrope" not in (rope.get("rope_type"), rope.get("type")) and rope.get("type") != "su":
        return None
    length = config.get("original_max_position_embeddings") or 0
    return length if config.get("model_type") == "phi3" and length >= _LONG_ENOUGH else 0


def _loader(kind: str, config: dict[str, Any]) -> Any:
    """Finds the class of transformers that builds the model, or None if it is not a language model."""
    if kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        return AutoModelForCausalLM if declares_causal(config) else AutoModelForMaskedLM
    if kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return AutoModelForCausalLM
    wraps_causal_model = _text_part(config).get("model_type") in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and wraps_causal_model:
        return AutoModelForImageTextToText
    return None


def _text_part(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the config of the text model. A model that also sees images nests that inside its own."""
    return config.get("text_config") or config


def _sees_both_ways(config: dict[str, Any]) -> bool:
    return bool(_text_part(config).get("use_bidirectional_attention"))


def _ignores_positions(model: Any) -> bool:
    """Whether transformers gives the model learned absolute positions, though it was trained with others."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    return table is not None and getattr(model.config, "position_embedding_type", None) not in (None, "absolute")


def _down_projections(model: Any) -> list[nn.Module]:
    """Finds each layer's down projection by name. The list is empty unless all are found, with one shape."""
    text_config = model.config.get_text_config()
    body = model if text_config is model.config else model.get_decoder()
    found = [
        module
        for name, module in body.named_modules()
        if _DOWN_PROJECTION.fullmatch(name) and hasattr(module, "weight")
    ]
    alike = len({module.weight.shape for module in found}) == 1
    return found if alike and len(found) == getattr(text_config, "num_hidden_layers", None) else []


def _refusal(name: str, problem: str) -> KattrError:
    return KattrError(f"'{name}' {problem}. kattr cannot score it.")
