"""An edit is a change to value vectors that is laid over a model, which itself never changes."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np
from msgspec import Struct

from kattr.engine.records.models import Model
from kattr.engine.records.results import FLOATS, INDICES

# A model's name that begins with this is an edit's.
EDIT_PREFIX = "edit:"


class Shift(Struct, frozen=True):
    """One vector, which is added to the value vectors of some neurons, each with its own weight.

    Every update is one of these, so even one through all of a layer's neurons takes little room.
    """

    packed_neurons: bytes
    packed_weights: bytes
    packed_vector: bytes

    @classmethod
    def of(cls, neurons: np.ndarray, weights: np.ndarray, vector: np.ndarray) -> "Shift":
        return cls(neurons.astype(INDICES).tobytes(), weights.astype(FLOATS).tobytes(), vector.astype(FLOATS).tobytes())

    @property
    def neurons(self) -> np.ndarray:
        return np.frombuffer(self.packed_neurons, INDICES)

    @property
    def weights(self) -> np.ndarray:
        return np.frombuffer(self.packed_weights, FLOATS)

    @property
    def vector(self) -> np.ndarray:
        return np.frombuffer(self.packed_vector, FLOATS)

    def without(self, neurons: np.ndarray) -> "Shift":
        kept = ~np.isin(self.neurons, neurons)
        return Shift.of(self.neurons[kept], self.weights[kept], self.vector)


@dataclass(frozen=True, eq=False)
class Overlay:
    """It first replaces some value vectors, and then adds its shifts in their order."""

    neurons: np.ndarray = field(default_factory=lambda: np.zeros(0, INDICES))  # numbers in the `Space`, ascending
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), FLOATS))  # [neurons, hidden]
    shifts: tuple[Shift, ...] = ()

    @classmethod
    def from_blobs(cls, neurons: bytes, vectors: bytes, shifts: bytes) -> "Overlay":
        added = msgspec.msgpack.decode(shifts, type=tuple[Shift, ...]) if shifts else ()
        if not neurons:
            return cls(shifts=added)
        numbers = np.frombuffer(neurons, INDICES)
        return cls(numbers, np.frombuffer(vectors, FLOATS).reshape(len(numbers), -1), added)

    @property
    def changed(self) -> np.ndarray:
        """Every neuron that it replaces or shifts."""
        return np.unique(np.concatenate([self.neurons, *(each.neurons for each in self.shifts)]))

    def over(self, earlier: "Overlay") -> "Overlay":
        """Returns the one overlay that does what the earlier one and then this one do."""
        shifts = (*(each.without(self.neurons) for each in earlier.shifts), *self.shifts)
        replacing = [each for each in (self, earlier) if len(each.neurons)]
        if not replacing:
            return Overlay(shifts=shifts)
        neurons, first = np.unique(np.concatenate([each.neurons for each in replacing]), return_index=True)
        return Overlay(neurons, np.concatenate([each.vectors for each in replacing])[first], shifts)

    def blobs(self) -> tuple[bytes, bytes, bytes]:
        shifts = msgspec.msgpack.encode(self.shifts) if self.shifts else b""
        return self.neurons.astype(INDICES).tobytes(), self.vectors.astype(FLOATS).tobytes(), shifts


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
