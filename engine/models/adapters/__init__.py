"""The fast path's architectures, by the `model_type` in their config. A new one is a module here and a line below."""

from collections.abc import Callable
from typing import Any

from kattr.engine.models.adapters.bert import bert, roberta
from kattr.engine.models.adapters.distilbert import distilbert
from kattr.engine.models.adapters.exaone import Exaone4
from kattr.engine.models.adapters.gemma import Gemma2, Gemma3
from kattr.engine.models.adapters.gemma4 import Gemma4
from kattr.engine.models.adapters.glm import Glm4
from kattr.engine.models.adapters.gpt2 import Gpt2
from kattr.engine.models.adapters.llama import Llama, Mistral
from kattr.engine.models.adapters.modernbert import ModernBert
from kattr.engine.models.adapters.neox import NeoX
from kattr.engine.models.adapters.olmo import Olmo2, Olmo3
from kattr.engine.models.adapters.phi import Phi3
from kattr.engine.models.network import FastNetwork

Adapter = Callable[[Any], FastNetwork]

MASKED: dict[str, Adapter] = {
    "bert": bert,
    "roberta": roberta,
    "xlm-roberta": roberta,
    "distilbert": distilbert,
    "modernbert": ModernBert,
}
CAUSAL: dict[str, Adapter] = {
    "gpt2": Gpt2,
    "gpt_neox": NeoX,
    "llama": Llama,
    "mistral": Mistral,
    "ministral": Mistral,
    "mistral3": Mistral,
    "qwen2": Llama,
    "qwen3": Llama,
    "gemma2": Gemma2,
    "gemma3_text": Gemma3,
    "gemma3": Gemma3,
    "gemma4_text": Gemma4,
    "gemma4": Gemma4,
    "gemma4_unified_text": Gemma4,
    "gemma4_unified": Gemma4,
    "olmo2": Olmo2,
    "olmo3": Olmo3,
    "glm4": Glm4,
    "exaone4": Exaone4,
    "phi3": Phi3,
}
