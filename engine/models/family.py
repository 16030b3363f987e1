"""Finds a model's config.json, and tells from it alone whether the model is masked or causal."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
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


def config_is_causal(model: str) -> bool:
    """Whether the model is causal. This needs neither torch nor the weights."""
    return bool(declares_causal(config_of(model)))


def config_of(model: str, prefers_cache: bool = False, may_be_adapter: bool = True) -> dict[str, Any]:
    """Returns the model's config, or for an adapter its base's. A cached one may be of an earlier commit."""
    place = _config_place(model, prefers_cache)
    if not (place / "config.json").is_file() and may_be_adapter:
        return config_of(folder.base_of(place, model), prefers_cache, may_be_adapter=False)
    with suppress(OSError, ValueError):
        if isinstance(config := json.loads((place / "config.json").read_bytes()), dict):
            return config
    raise KattrError(f"The config.json of '{model}' is not a model's config.")


def _config_place(model: str, prefers_cache: bool) -> Path:
    if folder.is_folder(model):
        folder.check_folder(model)
        return folder.place_of(model)
    from kattr.engine.models import hub  # huggingface_hub is slow to import

    return (hub.nearest_config(model) if prefers_cache else hub.config_file(model)).parent
