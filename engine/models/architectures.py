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
from kattr.engine.models.adapters.gemma4 import Gemma4
from kattr.engine.models.family import declares_causal
from kattr.engine.models.layer_inputs import NetworkWithLayerInputs, has_layer_inputs
from kattr.engine.models.network import Network
from kattr.engine.models.own_code import needs_own_code
from kattr.engine.models.product import weight_of
from kattr.prompts.errors import KattrError

_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_NORMED_OUTPUT = re.compile(r"post_(feedforward|mlp)_(layer)?norm")
_LONG_ENOUGH = 2048  # tokens, for a limit that no prompt is likely to meet
_DOWN_PROJECTION = re.compile(
    r".+\.\d+\.(output\.dense|fc2|(mlp|ffn|feed_forward)\.(down_proj|c_proj|dense_4h_to_h|fc2|fc_out|Wo|w2|lin2))"
)
_NORM_IS_NOT_HELD = (
    "has a norm directly on its feed-forward output, which is held only for Gemma 2 to 4, OLMo 2 and 3, GLM-4 and "
    "EXAONE 4"
)
# transformers gives these types an input for each layer, unless their config says otherwise.
_LAYER_INPUTS_BY_DEFAULT = ("gemma4", "gemma4_text")


@dataclass(frozen=True)
class Architecture:
    causal: bool
    loader: Any  # the class of transformers that builds it
    adapter: adapters.Adapter | None  # None for the reference path
    unusual_attention: bool = False  # its type has an adapter, which this config would make wrong
    sees_ahead: bool = False  # a causal head on attention that goes both ways
    is_ministral: bool = False  # its config says Mistral, but gives each layer its own kind of attention
    output_norm_name: str | None = None  # the name of each layer's held norm, on either path

    def network(self, model: Any) -> Network:
        if self.adapter:
            return self.adapter(model)
        if not self.output_norm_name:
            return Network(model, _down_projections(model))
        kind = NetworkWithLayerInputs if has_layer_inputs(model) else Network
        network = kind(model, _down_projections(model))
        network.output_norms = [getattr(layer, self.output_norm_name) for layer in network.layer_modules]
        return network

    def outline(self, name: str, config: Any) -> Network:
        """Builds the network without weights, so that its shape is known, or it is refused, before any download."""
        with torch.device("meta"):
            model = self.loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
        is_known = self.adapter or self.output_norm_name
        if not is_known and any(_NORMED_OUTPUT.search(part) for part, _ in model.named_modules()):
            raise _refusal(name, f"({config.model_type}) {_NORM_IS_NOT_HELD}")
        if _ignores_positions(model):
            positions = config.position_embedding_type
            raise _refusal(name, f"is a {config.model_type} with {positions} positions, which transformers cannot run")
        must_be_causal = self.loader is AutoModelForImageTextToText or self.output_norm_name
        if must_be_causal and _sees_both_ways(config.to_dict()):
            raise _refusal(name, f"({config.model_type}) reads its prompt both ways, and is no causal language model")
        pixels = inspect.signature(model.forward).parameters.get("pixel_values")
        if pixels and pixels.default is pixels.empty:
            raise _refusal(name, f"({config.model_type}) needs an image with every prompt")
        if not self.adapter:
            _check_layers(name, model)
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
    has_experts = text.get("enable_moe_block") or any(text.get(key) not in (None, 0, 1) for key in _EXPERT_COUNTS)
    if kind == "mixtral" or "moe" in kind or has_experts:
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
    norm_name = getattr(adapter, "output_norm_name", None)
    if unusual or (adapter is Gemma4 and _bypasses_the_stream(kind, text)):
        adapter = None
    is_ministral = kind == "mistral" and "layer_types" in config
    return Architecture(causal, loader, adapter, unusual, causal and reversed_attention, is_ministral, norm_name)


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
    # Some configs have a rotation for each type of layer.
    rotations = [rope, *(each for each in rope.values() if isinstance(each, dict))]
    if not any(each.get("rope_type") == "longrope" or each.get("type") in ("longrope", "su") for each in rotations):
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
    """Whether text attends both ways. With Gemma 4's "vision", only the tokens of an image do."""
    return _text_part(config).get("use_bidirectional_attention") not in (None, False, "vision")


def _bypasses_the_stream(kind: str, text: dict[str, Any]) -> bool:
    """Whether a Gemma 4's layers read more than the stream, which is all that the fast path passes between them."""
    layer_inputs = text.get("hidden_size_per_layer_input", kind in _LAYER_INPUTS_BY_DEFAULT)
    return bool(layer_inputs or text.get("num_kv_shared_layers"))


def _ignores_positions(model: Any) -> bool:
    """Whether transformers gives the model learned absolute positions, though it was trained with others."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    return table is not None and getattr(model.config, "position_embedding_type", None) not in (None, "absolute")


def _check_layers(name: str, model: Any) -> None:
    """Refuses a model that has no adapter, unless its feed-forward layers can be found and are of one width."""
    kind = model.config.model_type
    downs = _down_projections(model)
    if not downs or not isinstance(model.get_output_embeddings(), nn.Linear):
        raise _refusal(name, f"has the {kind} architecture, whose feed-forward layers were not found")
    widths = sorted({weight_of(down).shape[1] for down in downs})
    if len(widths) > 1:
        span = f"{widths[0]:,} to {widths[-1]:,} neurons"
        raise _refusal(name, f"({kind}) has feed-forward layers of different widths, from {span}")


def _down_projections(model: Any) -> list[nn.Module]:
    """Finds each layer's down projection by name. The list is empty unless all are found."""
    text_config = model.config.get_text_config()
    body = model if text_config is model.config else model.get_decoder()
    found = [
        module
        for name, module in body.named_modules()
        if _DOWN_PROJECTION.fullmatch(name) and hasattr(module, "weight")
    ]
    return found if len(found) == getattr(text_config, "num_hidden_layers", None) else []


def _refusal(name: str, problem: str) -> KattrError:
    return KattrError(f"'{name}' {problem}. kattr cannot score it.")
