"""A run: what was asked for, frozen at the time, and how far it has come."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

ACTIVE = ("queued", "running")
UNFINISHED = (*ACTIVE, "paused")
# Jobs that stay out of history, and out of its numbering.
PASSING = ("prediction", "saving")


class Priority(IntEnum):
    LONG_RUN = 0
    EXPERIMENT = 1
    SHORT_RUN = 2
    AT_ONCE = 3


@dataclass(frozen=True)
class Request:
    model: str
    settings: str
    device: str
    kind: str = "attribution"
    priority: int = Priority.LONG_RUN
    job: str = ""  # an experiment's choices
    dense: bool = True  # whether to keep every score, and not only the top neurons
    name: str = ""
    origin: str = ""


@dataclass(frozen=True)
class Run:
    id: int
    kind: str
    state: str  # queued, running, paused, done, failed or cancelled
    priority: int
    model: str
    settings: str
    device: str  # as requested; `environment` has the one used
    scope: int | None  # None until a worker has identified the model
    total: int
    computed: int
    cached: int
    failed: int
    seconds: float  # of computing, without loading the model
    created: float
    finished: float | None
    environment: dict[str, str]
    error: str
    name: str
    notes: str
    view: dict[str, Any]  # how the app last showed it
    output: str  # of a prediction, as JSON
    set_names: tuple[str, ...]
    skipped: int = 0  # prompts that do not end in their answer, on a causal model
    job: str = ""  # an experiment's choices, as JSON; its counts are then of steps, not of prompts
    dense: bool = True
    origin: str = ""  # the surroundings whose workers take it

    @property
    def done(self) -> int:
        return self.computed + self.cached + self.failed + self.skipped

    @property
    def passing(self) -> bool:
        return self.kind in PASSING

    @property
    def title(self) -> str:
        first, others = self.set_names[0], len(self.set_names) - 1
        return self.name or (f"{first} +{others}" if others else first)

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def needs_gpu(self) -> bool:
        """Whether it asks for one, or began on one and has not been sent to the CPU since."""
        devices = (self.device, self.environment.get("device", ""))
        return self.device != "cpu" and any(device.startswith("cuda") for device in devices)

    @property
    def rate(self) -> float | None:
        """Prompts per second."""
        return self.computed / self.seconds if self.computed and self.seconds else None

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.rate if self.rate and self.active else None


@dataclass(frozen=True)
class Failure:
    set_name: str
    row: int  # from 1
    prompt: str
    target: str
    reason: str
