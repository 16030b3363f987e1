"""Identifies a model that lives in a local folder."""

import hashlib
import json
import re
from pathlib import Path

from kattr.prompts.errors import KattrError

# Weights, config and tokenizer. Logs and optimiser states beside them decide nothing.
_DECISIVE = re.compile(
    r"config\.json|.*\.safetensors.*|(pytorch|adapter)_.*"
    r"|(tokenizer|vocab|merges|special_tokens|added_tokens).*|.*\.model"
)


def is_folder(model: str) -> bool:
    return model.startswith("/")


def check_folder(model: str) -> None:
    if not (Path(model) / "config.json").is_file():
        raise KattrError(f"{model} is not a model folder: it has no config.json.")


def check_vacant(folder: Path) -> None:
    if not folder.parent.is_dir():
        raise KattrError(f"Cannot write {folder}: the folder {folder.parent} does not exist.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KattrError(f"{folder} is in use. Choose a new or empty folder.")


def fingerprint(model: str) -> str:
    """Cheap, and different whenever a file may have changed. Empty for a hub model, whose commit is fixed."""
    if not is_folder(model):
        return ""
    statuses = [(file.name, file.stat()) for file in _files(Path(model))]
    return json.dumps([[name, status.st_size, status.st_mtime_ns, status.st_ctime_ns] for name, status in statuses])


def content_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(folder):
        with file.open("rb") as content:
            digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if _DECISIVE.fullmatch(file.name) and file.is_file())
