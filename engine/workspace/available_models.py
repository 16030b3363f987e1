"""The models that were used lately or are downloaded, with their size and whether they fit. This needs no torch."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from kattr.engine.machine import gpu_advice, limits
from kattr.engine.machine.device_names import RAY_PREFIX
from kattr.engine.machine.memory import bytes_to_compute
from kattr.engine.models import folder
from kattr.engine.models.family import declares_causal
from kattr.engine.models.shape import shape_in
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, AvailableModel, chosen_base, repository_of
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

_RUNS_CONSULTED = 200
_MOST_RECENT = 12
_HALVES = ("float16", "bfloat16")


class _Room(NamedTuple):
    free: list[int]  # bytes, on each device that a model may use; empty if that cannot be told from here
    on_gpus: bool = True


def available_models(store: Store, device: str, precision: str) -> list[AvailableModel]:
    """Returns the recently used models, latest first, and then the others in the hub's cache by name."""
    used = dict.fromkeys(run.model for run in store.runs.recent(_RUNS_CONSULTED) if run.scope)
    edits = {each.model_name: each.base for each in store.edits.all()}
    recent = [name for name in used if name in edits or not name.startswith((EDIT_PREFIX, LIVE_PREFIX))][:_MOST_RECENT]
    downloaded = _downloaded()
    room = _room_on(device)
    found = []
    for name in dict.fromkeys([*recent, *downloaded]):
        model = edits.get(name, name)
        base = _base_of(model)
        place = _weights_place(base or model, downloaded)
        size = _size(place) if place else 0
        if place and size:
            config = _config(place)
            devices = _devices_needed(_weights_bytes(size, config, precision, bool(base)), config, room.free)
            fits = devices > 0 if room.free else None
            found.append(AvailableModel(name, name in recent, size, fits, devices if room.on_gpus else 0))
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


def _base_of(name: str) -> str:
    """Returns an adapter's base, which decides its size, or "" for any other model."""
    from kattr.engine.models import hub  # huggingface_hub is slow to import

    config = folder.place_of(name) / folder.ADAPTER_FILE if folder.is_folder(name) else hub.cached_config(name)
    if config and config.name == folder.ADAPTER_FILE:
        with suppress(KattrError):
            return folder.base_of(config.parent, name)
    return chosen_base(name)


def _weights_place(name: str, downloaded: dict[str, Path]) -> Path | None:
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


def _weights_bytes(size: int, config: dict[str, Any], precision: str, is_adapter: bool) -> int:
    """Returns the least memory for weights whose files have this size. A merged adapter's cannot stay in half."""
    is_half = config.get("dtype", config.get("torch_dtype")) in _HALVES
    if precision == "bfloat16":
        return size if is_half else size // 2
    return 2 * size if is_half and is_adapter else size


def _devices_needed(weights: int, config: dict[str, Any], free: Sequence[int]) -> int:
    """Returns the fewest devices that hold the weights and each keep room to compute, or 0 if all are too few."""
    shape = shape_in(config)
    to_compute = bytes_to_compute(shape.layers, shape.hidden, shape.width, shape.gated) if shape else 0
    held = accumulate(each - to_compute for each in sorted(free, reverse=True))
    return next((count for count, room in enumerate(held, 1) if weights <= room), 0)


def _room_on(device: str) -> _Room:
    if device.startswith(RAY_PREFIX):
        return _Room([])
    cards = [] if device == "cpu" else gpu_advice.free_on_visible_cards()
    if not cards and not device.startswith("cuda"):
        return _Room([limits.free_memory()], on_gpus=False)
    if index := device.partition(":")[2]:
        cards = cards[int(index) :][:1]
    return _Room([free for free in cards if free is not None])
