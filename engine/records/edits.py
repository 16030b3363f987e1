"""An edit is a few value vectors laid over a model, which itself never changes."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kattr.engine.records.models import Model
from kattr.engine.records.results import FLOATS, INDICES

# A model's name that begins with this is an edit's.
EDIT_PREFIX = "edit:"


@dataclass(frozen=True, eq=False)
class Overlay:
    neurons: np.ndarray  # the neurons' numbers in the `Space`, ascending
    vectors: np.ndarray  # [neurons, hidden], what stands in for their value vectors

    def over(self, earlier: "Overlay") -> "Overlay":
        neurons, first = np.unique(np.concatenate([self.neurons, earlier.neurons]), return_index=True)
        return Overlay(neurons, np.concatenate([self.vectors, earlier.vectors])[first])

    def blobs(self) -> tuple[bytes, bytes]:
        return self.neurons.astype(INDICES).tobytes(), self.vectors.astype(FLOATS).tobytes()


@dataclass(frozen=True, eq=False)
class Edit:
    name: str
    base: str  # the unedited model's name
    base_identity: str
    description: str
    run: int | None  # the run that made it, for as long as that is in the history
    overlay: Overlay = field(repr=False)

    @property
    def model_name(self) -> str:
        return EDIT_PREFIX + self.name

    @cached_property
    def identity(self) -> str:
        return EDIT_PREFIX + hashlib.sha256(b"".join([self.base_identity.encode(), *self.overlay.blobs()])).hexdigest()

    def applied_to(self, base: Model) -> Model:
        return replace(base, identity=self.identity, name=self.model_name, revision=self.identity[len(EDIT_PREFIX) :])
