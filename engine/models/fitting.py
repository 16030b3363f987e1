"""Decides how a model's weights are held and where they go, or refuses it with the figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import nn

from kattr.engine.machine.memory import bytes_to_compute
from kattr.engine.models.network import FastNetwork, Network
from kattr.engine.models.precision import Storage
from kattr.engine.models.routines import HALVES, SPLIT
from kattr.engine.models.tuning import exact_routine
from kattr.prompts.errors import KattrError

# With its converted and packed copies, a weight takes at most this many bytes.
_BYTES_WITH_COPIES = {"cpu": 18, "cuda": 8}
_SHARE_FOR_COPIES = 0.5
_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))


class Room(NamedTuple):
    device: torch.device
    free: int  # bytes


@dataclass(frozen=True)
class Plan:
    storage: Storage
    home: torch.device  # for all that is not in a layer
    layers: dict[str, torch.device] = field(default_factory=dict)  # by module name, if the model is spread


def plan_for(name: str, outline: Network, precision: str, saved_as: Any, rooms: Iterable[Room]) -> Plan:
    """Plans for the first of the `rooms`. The others are looked at only if need be, since that takes memory on them.

    `saved_as` is the type that all the weights have in their files, if they may stay so.
    """
    others = iter(rooms)
    home = next(others)
    choices = _storages(outline, precision, saved_as, home)
    compute = room_to_compute(outline)
    for storage in choices:
        if weight_bytes(outline, storage) + compute <= home.free:
            return Plan(replace(storage, may_copy=has_room_for_copies(outline, home)), home.device)
    smallest = choices[-1]
    cards = [home, *(room for room in others if room.free > compute)]
    for count in range(2, len(cards) + 1):
        if layers := _spread(outline, smallest, cards[:count]):
            return Plan(smallest, home.device, layers)
    raise _refusal(name, outline, smallest, cards)


def room_to_compute(network: Network) -> int:
    return bytes_to_compute(network.layers, network.hidden, network.width, network.gated)


def has_room_for_copies(network: Network, room: Room) -> bool:
    return _BYTES_WITH_COPIES[room.device.type] * network.model.num_parameters() < _SHARE_FOR_COPIES * room.free


def weight_bytes(outline: Network, storage: Storage, part: nn.Module | None = None) -> int:
    """Returns the bytes that the model's weights would take, or those of one `part` of it."""
    narrow = {id(module.weight) for module in outline.narrow_modules(storage)}
    return sum(each.numel() * (2 if id(each) in narrow else 4) for each in (part or outline.model).parameters())


def _storages(outline: Network, precision: str, saved_as: Any, home: Room) -> list[Storage]:
    """Lists the ways to hold the weights, best first and smallest last."""
    # Only an architecture with an adapter is known never to cast its states to the type of a weight.
    is_known = isinstance(outline, FastNetwork)
    half_words = is_known and saved_as in HALVES
    if precision == "bfloat16":
        return [Storage(torch.bfloat16, rounds=True, half_words=half_words, tuned=True)]
    wide = Storage(tuned=precision != "tf32")
    if saved_as not in HALVES:
        return [wide]
    half = replace(wide, dtype=saved_as, half_words=half_words)
    if home.device.type == "cuda":
        widening_pays = not wide.tuned or exact_routine(home.device, saved_as) is not SPLIT
    else:
        widening_pays = has_room_for_copies(outline, home)
    return [wide, half] if widening_pays or not is_known else [half]


def _spread(outline: Network, storage: Storage, cards: list[Room]) -> dict[str, torch.device]:
    """Gives each card a run of layers, leaving them about equally much room. It is empty if they do not fit."""
    sizes = [weight_bytes(outline, storage, layer) for layer in outline.layer_modules]
    left = [card.free - room_to_compute(outline) for card in cards]
    left[0] -= weight_bytes(outline, storage) - sum(sizes)
    counts = [0] * len(cards)
    for _ in sizes:
        emptiest = left.index(max(left))
        counts[emptiest] += 1
        left[emptiest] -= max(sizes)
    if min(left) < 0:
        return {}
    names = {module: name for name, module in outline.model.named_modules()}
    devices = [card.device for card, count in zip(cards, counts, strict=True) for _ in range(count)]
    return {names[layer]: device for layer, device in zip(outline.layer_modules, devices, strict=True)}


def _refusal(name: str, outline: Network, storage: Storage, cards: list[Room]) -> KattrError:
    weights = weight_bytes(outline, storage)
    compute = room_to_compute(outline)
    free = sum(card.free for card in cards)
    unit, symbol = next((pair for pair in _UNITS if weights >= pair[0]), _UNITS[-1])

    def shown(size: float) -> str:
        return f"{size / unit:,.1f} {symbol}"

    # The total is that of the rounded parts, so that the figures add up as they are shown.
    needed = unit * (round(weights / unit, 1) + len(cards) * round(compute / unit, 1))
    held = "in float32" if storage.dtype == torch.float32 else "in half precision"
    if len(cards) == 1:
        working = f"{shown(compute)} to compute"
        where = "The machine has" if cards[0].device.type == "cpu" else f"{cards[0].device} has"
    else:
        working = f"{shown(compute)} to compute on each of {len(cards)} GPUs"
        where = "They have"
    uneven = ", but not in pieces that whole layers fit" if len(cards) > 1 and needed <= free else ""
    advice = "--precision bfloat16 halves the weights" if storage.dtype == torch.float32 else "Free some memory"
    if len(cards) == 1 and cards[0].device.type == "cuda":
        advice += ". With more GPUs, --device auto spreads a model over them"
    return KattrError(
        f"'{name}' needs {shown(needed)}: {shown(weights)} for its weights {held}, and {working}. "
        f"{where} {shown(free)} free{uneven}. {advice}."
    )
