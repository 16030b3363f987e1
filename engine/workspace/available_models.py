"""The models that were used lately or are downloaded, with their size and whether they fit. This needs no torch."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from kattr.engine.machine import gpu_advice, limits
from kattr.engine.models import folder
from kattr.engine.models.family import declares_causal
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, AvailableModel, chosen_base, repository_of
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

_RUNS_CONSULTED = 200
_MOST_RECENT = 12
_HALVES = ("float16", "bfloat16")


def available_models(store: Store, device: str, precision: str) -> list[AvailableModel]:
    """Returns the recently used models, latest first, and then the others in the hub's cache by name."""
    used = dict.fromkeys(run.model for run in store.runs.recent(_RUNS_CONSULTED) if run.scope)
    edits = {each.model_name: each.base for each in store.edits.all()}
    recent = [name for name in used if name in edits or not name.startswith((EDIT_PREFIX, LIVE_PREFIX))][:_MOST_RECENT]
    downloaded = _downloaded()
    room = limits.SHARE_FOR_WEIGHTS * _free_memory(device)
    found = []
    for name in dict.fromkeys([*recent, *downloaded]):
        place = _weights_place(edits.get(name, name), downloaded)
        size = _size(place) if place else 0
        if place and size:
            config = _config(place)
            is_half = config.get("dtype", config.get("torch_dtype")) in _HALVES
            needed = size / 2 if precision == "bfloat16" and not is_half else size
            found.append(AvailableModel(name, name in recent, size, needed <= room))
        elif not folder.is_folder(name):
            found.append(AvailableModel(name, True, None, None))
    return found


def _downloaded() -> dict[str, Path]:
    """Returns the language models in the hub's cache, each with one of its snapshots that has weights."""
    from huggingface_hub import constants  # slow to import

    snapshots = sorted(Path(constants.HF_HUB_CACHE).glob("models--*/snapshots/*"))
    return {
        each.parents[1].name.removeprefix("models--").replace("--", "/"): each
        for each in snapshots
        if declares_causal(_config(each)) is not None and _size(each)
    }


def _weights_place(name: str, downloaded: dict[str, Path]) -> Path | None:
    """Returns the folder of the model's weights. For an adapter it is the base's, which decides the size."""
    if chosen_base(name) or Path(name, folder.ADAPTER_FILE).is_file():
        with suppress(KattrError):
            name = folder.base_of(Path(name), name)
    return Path(name) if folder.is_folder(name) else downloaded.get(repository_of(name))


def _config(place: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(config := json.loads((place / "config.json").read_bytes()), dict):
            return config
    return {}


def _size(place: Path) -> int:
    """Returns the bytes of the weights' files, or 0 if a shard is missing."""
    with suppress(OSError, ValueError, LookupError):
        return sum(file.stat().st_size for file in folder.weight_files(place))
    return 0


def _free_memory(device: str) -> int:
    on_cards = [] if device == "cpu" or gpu_advice.gpus_are_hidden() else gpu_advice.free_by_card().values()
    return max(on_cards, default=0) or limits.free_memory()
