"""Identifies a model that lives in a local folder."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

from kattr.engine.records.models import BASE_MARK, chosen_base, on_base, without_base
from kattr.prompts.errors import KattrError

ADAPTER_FILE = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# These are in the order that transformers prefers.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# Only the weights, the config and the tokenizer identify a model. Logs and optimiser states do not.
_MODEL = re.compile(r"config\.json|.*\.safetensors.*|(pytorch|adapter)_.*")
_TOKENIZER = re.compile(r"(tokenizer|vocab|merges|special_tokens|added_tokens).*|.*\.model")
_TEMPLATE = re.compile(r"chat_template\.(jinja|json)")
_CHECKPOINT = re.compile(r"checkpoint-(\d{1,18})")


def is_folder(model: str) -> bool:
    return model.startswith("/")


def place_of(model: str) -> Path:
    return Path(without_base(model))


class HoldsAdapter(KattrError):
    def __init__(self, model: str) -> None:
        super().__init__(f"'{model}' holds a LoRA or other adapter, so it cannot be the base of another.")


class IsNoAdapter(KattrError):
    def __init__(self, model: str) -> None:
        super().__init__(f"'{without_base(model)}' has no {ADAPTER_FILE}, and only an adapter takes a base.")


def holds_models(folder: Path) -> bool:
    return _is_model(folder) or bool(checkpoints_in(folder))


def step_of(folder: Path) -> int | None:
    """Reads the training step from a checkpoint's name, such as checkpoint-500."""
    found = _CHECKPOINT.fullmatch(folder.name)
    return int(found[1]) if found else None


def checkpoints_in(folder: Path) -> list[Path]:
    """Lists the checkpoints in a trainer's folder, in the order of their steps."""
    steps = {each: step_of(each) for each in folder.glob("checkpoint-*") if each.is_dir()}
    return [each for _, each in sorted((step, each) for each, step in steps.items() if step is not None)]


def series_of(model: str) -> list[str]:
    """Lists a trainer's checkpoints, and then the folder itself if the final model was saved there."""
    folder = place_of(model)
    checkpoints = checkpoints_in(folder)
    series = [*checkpoints, folder] if _is_model(folder) or not checkpoints else checkpoints
    return [on_base(str(each), chosen_base(model)) for each in series]


def check_folder(model: str) -> None:
    folder = place_of(model)
    if (folder / ADAPTER_FILE).is_file() and weight_files(folder):
        raise KattrError(
            f"'{model}' holds both a whole model and a LoRA or other adapter, so it is unclear which is meant. "
            "Merge it into its base model, or keep each in its own folder."
        )
    if not _is_model(folder):
        advice = " For its checkpoints, use --models." if checkpoints_in(folder) else ""
        raise KattrError(f"{folder} is not a model folder: it has no config.json.{advice}")


def tokenizer_home(folder: Path) -> Path | None:
    """Finds the folder with the tokenizer. A trainer may have saved it only once, above its checkpoints."""
    homes = [folder, folder.parent] if step_of(folder) is not None else [folder]
    return next((home for home in homes if _matching(home, _TOKENIZER)), None)


def base_of(adapter: Path, name: str) -> str:
    """The model that the adapter in this folder goes on: a folder, or a name with its revision."""
    if chosen_base(name):
        return chosen_base(name)
    written, revision = written_base(adapter, name)
    # A relative path is from wherever the training ran, which is usually some way above its output.
    places = (each / written for each in (adapter, *adapter.parents))
    if local := next((each for each in places if each != adapter and _is_model(each)), None):
        return str(local.resolve())
    return f"{written}@{revision}" if revision else written


def written_base(adapter: Path, name: str) -> tuple[str, str | None]:
    """Reads the name and the revision of the base model from the adapter's config."""
    try:
        config = json.loads((adapter / ADAPTER_FILE).read_bytes())
        base = config["base_model_name_or_path"].strip()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        base = ""
    if not base:
        raise KattrError(
            f"'{name}' holds a LoRA or other adapter whose {ADAPTER_FILE} names no base model. "
            f"Give one as {name}{BASE_MARK}BASE."
        )
    return base, config.get("revision")


def folders_of(model: str) -> list[Path]:
    """Lists the local folders with a model's files: its own and, for an adapter, that of its base."""
    own = [place_of(model)] if is_folder(model) else []
    base = chosen_base(model)
    with suppress(KattrError):
        if own and (own[0] / ADAPTER_FILE).is_file():
            base = base_of(own[0], model)
    return [*own, Path(base)] if is_folder(base) else own


def generation_file(model: str) -> Path | None:
    """The file that transformers reads a generation config from, unless that is on the hub."""
    for folder in folders_of(model):
        if (folder / "generation_config.json").is_file():
            return folder / "generation_config.json"
        if _is_model(folder) and not (folder / ADAPTER_FILE).is_file():
            return folder / "config.json"
    return None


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


def fingerprint(model: str, with_template: bool = True) -> str:
    """Returns a cheap text that differs whenever a file may have changed. It is empty for a model on the hub."""
    folders = folders_of(model)
    if not folders:
        return ""
    files = [file for folder in folders for file in _files(folder, with_template)]
    statuses = [(file.name, file.stat()) for file in files]
    return json.dumps([[name, status.st_size, status.st_mtime_ns, status.st_ctime_ns] for name, status in statuses])


def content_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(folder, with_template=True):
        with file.open("rb") as content:
            digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _is_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() or (folder / ADAPTER_FILE).is_file()


def _files(folder: Path, with_template: bool) -> list[Path]:
    home = tokenizer_home(folder) or folder
    templates = _matching(home, _TEMPLATE) if with_template else []
    files = {*_matching(folder, _MODEL), *_matching(home, _TOKENIZER), *templates}
    return sorted(files, key=lambda file: file.name)


def _matching(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return [file for file in folder.glob("*") if pattern.fullmatch(file.name) and file.is_file()]
