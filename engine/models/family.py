"""Whether a model is masked or causal, from its config.json alone."""

import json
from collections.abc import Mapping
from typing import Any

from kattr.engine.models import folder
from kattr.prompts.errors import KattrError

_CAUSAL_HEADS = ("ForCausalLM", "LMHeadModel")
_MASKED_HEADS = ("ForMaskedLM", "ForPreTraining", "WithLMHeadModel")


def declares_causal(config: Mapping[str, Any]) -> bool | None:
    """Whether the config names a causal head or a masked one. It is None if the config names neither."""
    heads = [str(name) for name in config.get("architectures") or ()]
    if config.get("is_decoder"):
        return True
    if any(name.endswith(_MASKED_HEADS) for name in heads):
        return False
    if any(name.endswith(_CAUSAL_HEADS) for name in heads):
        return True
    # Encoder-decoders have this head too, but here it is that of a causal model which also sees images.
    sees_images = "text_config" in config and not config.get("is_encoder_decoder")
    return True if sees_images and any(name.endswith("ForConditionalGeneration") for name in heads) else None


def config_is_causal(model: str, may_be_adapter: bool = True) -> bool:
    """Whether the model is causal. This needs neither torch nor the weights."""
    from kattr.engine.models import hub  # huggingface_hub is slow to import

    if folder.is_folder(model):
        folder.check_folder(model)
    place = folder.place_of(model) if folder.is_folder(model) else hub.config_file(model).parent
    if not (place / "config.json").is_file() and may_be_adapter:
        return config_is_causal(folder.base_of(place, model), may_be_adapter=False)
    try:
        return bool(declares_causal(json.loads((place / "config.json").read_bytes())))
    except (OSError, ValueError, AttributeError):
        raise KattrError(f"The config.json of '{model}' is not a model's config.") from None
