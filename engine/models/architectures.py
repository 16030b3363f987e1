"""The architectures that kattr can score, by the `model_type` in their config."""

from collections.abc import Callable
from typing import Any

from kattr.engine.models.bert import Bert
from kattr.engine.models.network import Network
from kattr.prompts.errors import KattrError

ADAPTERS: dict[str, Callable[[Any], Network]] = {"bert": Bert}


def adapter_for(name: str, config: dict[str, Any]) -> Callable[[Any], Network]:
    kind = str(config.get("model_type", "unnamed"))
    if config.get("is_encoder_decoder"):
        problem = f"is an encoder-decoder ({kind})"
    elif kind not in ADAPTERS:
        problem = f"has the {kind} architecture"
    elif config.get("is_decoder"):
        problem = f"is a {kind} decoder"
    elif config.get("position_embedding_type", "absolute") != "absolute":
        problem = f"is a {kind} with relative positions"
    elif config.get("auto_map"):
        problem = "needs code of its own, which kattr never runs"
    else:
        return ADAPTERS[kind]
    raise KattrError(f"'{name}' {problem}. kattr scores masked language models of type {', '.join(ADAPTERS)}.")
