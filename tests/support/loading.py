"""Loads a saved model into devices that are said to have so much room."""

import torch

from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.fitting import Room, room_to_compute

CPU = torch.device("cpu")


def loaded(folder, rooms=None, precision="float32"):
    rooms = rooms or [Room(CPU, 10**12)]
    return Checkpoint(folder, None).network(rooms[0].device, lambda *_: None, precision, lambda: rooms)


def cramped(folder, bytes_each=3.5, device=CPU):
    """A room that holds the model's weights at this size, and no more than it must have to compute."""
    outline = Checkpoint(folder, None).outline
    return Room(torch.device(device), int(bytes_each * outline.model.num_parameters()) + room_to_compute(outline))
