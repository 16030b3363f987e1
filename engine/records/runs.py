"""A run: what was asked for, frozen at the time, and how far it has come."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from kattr.engine.records.sets import title_of
from kattr.engine.records.space import BERT_BASE, Space
from kattr.prompts.errors import KattrError

ACTIVE = ("queued", "running")
UNFINISHED = (*ACTIVE, "paused")
# A run whose scores would take more is a sweep, which keeps only summaries and top neurons.
MOST_DENSE_BYTES = 10_000 * BERT_BASE.score_bytes
RUN_FILE_SUFFIX = ".kattr"
CHAT_HINT = "This model has a chat template. If it is instruction-tuned, --chat asks it as it was trained."


class WorkerStopped(KattrError):
    """Raised when a run that is waited for has no worker, and will get none until the user asks."""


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
    job: str = ""  # the job's spec, as JSON
    dense: bool | None = True  # whether to keep every score, and not only the top neurons; None lets the size decide
    name: str = ""
    origin: str = ""


@dataclass(frozen=True, repr=False)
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
    set_names: tuple[str, ...]
    skipped: int = 0  # prompts that do not end in their answer, on a causal model
    job: str = ""  # the job's spec, as JSON; its counts are then of steps, not of prompts
    dense: bool = True
    origin: str = ""  # the surroundings whose workers take it

    @property
    def done(self) -> int:
        return self.computed + self.cached + self.failed + self.skipped

    @property
    def is_errand(self) -> bool:
        """Whether the run stays out of the history. Its id is then negative, so that it leaves no gap there."""
        return self.id < 0

    @property
    def title(self) -> str:
        if self.name or not self.set_names:
            return self.name
        return title_of(self.set_names)

    @property
    def notices(self) -> list[str]:
        """Sentences for the user on how the run computes, such as that it fell back to the CPU."""
        notices = []
        if trouble := self.environment.get("trouble"):
            notices.append(f"This runs on the CPU, because {trouble}")
        if self.environment.get("path") == "reference" and not self.is_errand:
            notices.append("This model has no fast path, so it is scored by the slower reference path.")
        if self.environment.get("template") == "unused":
            notices.append(CHAT_HINT)
        if self.skipped:
            usable = f"{self.total - self.skipped:,} of {self.total:,} prompts"
            notices.append(f"{usable} end in their answer, as a causal model needs. The others are skipped.")
        return notices

    def __repr__(self) -> str:
        counts = f"{self.computed} computed, {self.cached} cached, {self.failed} failed"
        return f"<Run {self.id} {self.title!r}: {self.state}, {counts}>"

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def needs_gpu(self) -> bool:
        """Whether the run asks for a GPU, or began on one and has not been sent to the CPU since."""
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


def is_dense_by_default(prompts: int, space: Space) -> bool:
    return prompts * space.score_bytes <= MOST_DENSE_BYTES


def run_file_name(numbers: Sequence[int]) -> str:
    stem = f"run-{numbers[0]}" if len(numbers) == 1 else f"runs-{min(numbers)}-{max(numbers)}"
    return stem + RUN_FILE_SUFFIX
