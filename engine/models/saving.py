"""Writes a loaded model, with any edit in place, as a Hugging Face folder."""

import tempfile
from pathlib import Path

from safetensors import SafetensorError

from kattr.engine.models.folder import check_vacant
from kattr.engine.models.network import Network
from kattr.engine.models.tokeniser import Tokeniser
from kattr.prompts.errors import KattrError


def save_folder(network: Network, tokeniser: Tokeniser, folder: Path) -> str:
    """The folder appears whole or not at all."""
    check_vacant(folder)
    try:
        with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "model")
            network.model.save_pretrained(draft)
            tokeniser.pretrained.save_pretrained(draft)
            draft.replace(folder)
    except (OSError, SafetensorError) as error:
        raise KattrError(f"Cannot write {folder}: {getattr(error, 'strerror', None) or error}.") from error
    return str(folder)
