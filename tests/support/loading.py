"""Loads a saved model into devices that are said to have so much room."""

import torch

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.fitting import Room, room_to_compute
from tests.support.tiny import save_byte_level, tiny_architecture

CPU = torch.device("cpu")


def loaded(folder, rooms=None, precision="float32"):
    rooms = rooms or [Room(CPU, 10**12)]
    return Checkpoint(folder, None).network(rooms[0].device, lambda *_: None, precision, lambda: rooms)


def cramped(folder, bytes_each=3.9, device=CPU):
    """A room that holds the model's weights at this size, and no more than it must have to compute."""
    outline = Checkpoint(folder, None).outline
    return Room(torch.device(device), int(bytes_each * outline.model.num_parameters()) + room_to_compute(outline))


def save_as(folder, kind, causal, dtype, **choices):
    saved = save_byte_level(folder, kind, causal, **choices)
    tiny_architecture(kind, causal, **choices).to(dtype).save_pretrained(saved)
    return saved
