"""Decides from a config how a model is scored: by the fast path, by the reference path, or not at all."""

import re
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import nn
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from kattr.engine.models import adapters
from kattr.engine.models.family import declares_causal
from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError

_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
_NORMED_OUTPUT = re.compile(r"post_(feedforward|mlp)_(layer)?norm")
_LONG_ENOUGH = 2048  # tokens, for a limit that no prompt is likely to meet
_DOWN_PROJECTION = re.compile(
    r".+\.\d+\.(output\.dense|fc2|(mlp|ffn|feed_forward)\.(down_proj|c_proj|dense_4h_to_h|fc2|fc_out|Wo|w2|lin2))"
)
_STEP = "has a norm directly on its feed-forward output, which is held only for Gemma 2 and 3 and OLMo 2 as usual"


@dataclass(frozen=True)
class Architecture:
    causal: bool
    adapter: adapters.Adapter | None  # None for the reference path
    unusual_attention: bool = False  # its type has an adapter, which this config would make wrong
    sees_ahead: bool = False  # a causal head on attention that goes both ways

    @property
    def loader(self) -> Any:
        return AutoModelForCausalLM if self.causal else AutoModelForMaskedLM

    def network(self, model: Any) -> Network:
        return self.adapter(model) if self.adapter else Network(model, _down_projections(model))

    def outline(self, name: str, config: Any) -> Network:
        """The network without weights, so that its shape is known, or it is refused, before any download."""
        with torch.device("meta"):
            model = self.loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
        if not self.adapter and any(_NORMED_OUTPUT.search(part) for part, _ in model.named_modules()):
            raise _refusal(name, f"({config.model_type}) {_STEP}")
        found = self.adapter or (_down_projections(model) and isinstance(model.get_output_embeddings(), nn.Linear))
        if not found:
            raise _refusal(name, f"has the {config.model_type} architecture, whose feed-forward layers were not found")
        return self.network(model)


def recognise(name: str, config: dict[str, Any]) -> Architecture:
    kind = str(config.get("model_type", "unnamed"))
    masked_type = kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if config.get("is_encoder_decoder"):
        raise _refusal(name, f"is an encoder-decoder ({kind})")
    if _has_own_code(kind, config.get("auto_map") or {}):
        raise _refusal(name, f"({kind}) needs code of its own, which kattr never runs")
    if quantisation := config.get("quantization_config"):
        method = quantisation.get("quant_method", "by an unnamed method")
        raise _refusal(name, f"has quantised weights ({method}), and scores need the unquantised model's")
    if kind == "mixtral" or "moe" in kind or any(config.get(key) not in (None, 0, 1) for key in _EXPERT_COUNTS):
        raise _refusal(name, f"is a mixture of experts ({kind}), whose neurons differ from token to token")
    if kind == "longformer":
        raise _refusal(name, "is a Longformer, which pads every input to its attention window")
    if not (masked_type or kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES):
        raise _refusal(name, f"has the {kind} architecture, which is not a masked or causal language model")
    if config.get("position_embedding_type", "absolute") != "absolute" and kind in adapters.MASKED:
        raise _refusal(name, f"is a {kind} with relative positions, which transformers no longer runs")
    causal = declares_causal(config) or not masked_type
    adapter = (adapters.CAUSAL if causal else adapters.MASKED).get(kind)
    both_ways = (config.get("text_config") or config).get("use_bidirectional_attention")
    reversed_attention = config.get("is_causal") not in (None, causal) or bool(causal and both_ways and adapter)
    unusual = bool(adapter) and (reversed_attention or _short_rotation_limit(config) == 0)
    return Architecture(causal, None if unusual else adapter, unusual, causal and reversed_attention)


def longest_input(network: Network) -> int:
    """The most tokens that one input may have."""
    config = network.model.config.get_text_config()
    # RoBERTa counts positions from after its padding token.
    unused = getattr(getattr(network.model.base_model, "embeddings", None), "padding_idx", -1) + 1
    positions = getattr(config, "max_position_embeddings", None) or 10**9
    return min(positions - unused, _short_rotation_limit(config.to_dict()) or positions)


def _short_rotation_limit(config: dict[str, Any]) -> int | None:
    """With longrope, a prefix's keys change once the whole input passes a length, so they cannot be computed apart.

    Phi-3 is kept under that length. 0 sends a model to the reference path, and None means no longrope.
    """
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if "longrope" not in (rope.get("rope_type"), rope.get("type")) and rope.get("type") != "su":
        return None
    length = config.get("original_max_position_embeddings") or 0
    return length if config.get("model_type") == "phi3" and length >= _LONG_ENOUGH else 0


def _has_own_code(kind: str, auto_map: dict[str, Any]) -> bool:
    """Phi-3's names the classes that transformers has since taken in. Others reuse such names for other code."""
    classes = [str(path).rpartition(".")[2] for role, path in auto_map.items() if role != "AutoTokenizer"]
    is_native = kind == "phi3" and all(name.startswith("Phi3") and hasattr(transformers, name) for name in classes)
    return bool(auto_map) and not is_native


def _down_projections(model: Any) -> list[nn.Module]:
    """One for each layer, all of one shape, or else none."""
    found = [
        module
        for name, module in model.named_modules()
        if _DOWN_PROJECTION.fullmatch(name) and hasattr(module, "weight")
    ]
    alike = len({module.weight.shape for module in found}) == 1
    return found if alike and len(found) == getattr(model.config, "num_hidden_layers", None) else []


def _refusal(name: str, problem: str) -> KattrError:
    return KattrError(f"'{name}' {problem}. kattr cannot score it.")
