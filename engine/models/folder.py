"""Identifies a model that lives in a local folder."""

import hashlib
import json
import re
from pathlib import Path

from kattr.prompts.errors import KattrError

ADAPTER_FILE = "adapter_config.json"
# In the order that transformers prefers.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# Weights, config and tokenizer. Logs and optimiser states beside them decide nothing.
_DECISIVE = re.compile(
    r"config\.json|.*\.safetensors.*|(pytorch|adapter)_.*"
    r"|(tokenizer|vocab|merges|special_tokens|added_tokens).*|.*\.model"
)


def is_folder(model: str) -> bool:
    return model.startswith("/")


def adapter_refusal(model: str) -> KattrError:
    return KattrError(
        f"'{model}' holds a LoRA or other adapter, which kattr would not apply. Merge it into its base model "
        "(peft's merge_and_unload, then save_pretrained to a new folder), and score that."
    )


def check_folder(model: str) -> None:
    if (Path(model) / ADAPTER_FILE).is_file():
        raise adapter_refusal(model)
    if not (Path(model) / "config.json").is_file():
        raise KattrError(f"{model} is not a model folder: it has no config.json.")


def weight_files(folder: Path) -> list[Path]:
    first = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    if first is None:
        return []
    return [folder / shard for shard in shards_of(first)] if first.suffix == ".json" else [first]


def shards_of(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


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
