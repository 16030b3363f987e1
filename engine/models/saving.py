"""Writes a loaded model, with any edit in place, as a Hugging Face folder."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from kattr.engine.models.folder import check_vacant
from kattr.engine.models.network import Network
from kattr.engine.models.tokeniser import Tokeniser
from kattr.prompts.errors import KattrError


def save_folder(network: Network, tokeniser: Tokeniser, folder: Path) -> str:
    """Saves the model and its tokenizer. The folder appears whole or not at all."""
    check_vacant(folder)
    _check_loads_whole(network.model)
    try:
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            network.model.save_pretrained(draft)
            _declare_widest_type(network, draft)
            tokeniser.pretrained.save_pretrained(draft)
            draft.replace(folder)
    except (OSError, SafetensorError) as error:
        raise KattrError(f"Cannot write {folder}: {getattr(error, 'strerror', None) or error}.") from error
    return str(folder)


def _declare_widest_type(network: Network, folder: Path) -> None:
    """Keeps an edit whole. Its layers are float32, and transformers would load them as the first weight's type."""
    config = copy.deepcopy(network.model.config)
    for part in (config, *(getattr(config, name) for name in config.sub_configs)):
        if part is not None:
            part.dtype = network.dtype
    config.save_pretrained(folder)


def _check_loads_whole(model: Any) -> None:
    with torch.device("meta"):
        plain = type(model)(copy.deepcopy(model.config))
    if lost := sorted(model.state_dict().keys() - plain.state_dict().keys()):
        raise KattrError(f"Its adapter adds {lost[0]}, which transformers would drop from a saved folder.")
