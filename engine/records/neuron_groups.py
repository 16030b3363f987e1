"""Some neurons of one model, under a name that can stand wherever neurons are given."""

import re
from dataclasses import dataclass, field

import numpy as np

from kattr.engine.records.models import Model
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError
from kattr.prompts.names import composed

MOST_IN_GROUP = 100_000
_NAME = re.compile(r"[^\W\d][\w-]{0,59}")


@dataclass(frozen=True)
class NeuronGroup:
    name: str
    model: Model = field(repr=False)
    neurons: tuple[Neuron, ...] = field(repr=False)
    notes: str = ""

    def mask(self) -> np.ndarray:
        """Returns an array [layers, width] that is True at the group's neurons."""
        space = self.model.space
        mask = np.zeros(space.size, bool)
        mask[space.ravel(self.neurons)] = True
        return mask.reshape(space)


def is_group_name(word: str) -> bool:
    return bool(_NAME.fullmatch(composed(word)))


def checked_group_name(name: str) -> str:
    if not is_group_name(name.strip()):
        raise KattrError("A group's name starts with a letter, and has up to 60 letters, digits, - and _.")
    return composed(name.strip())
