"""A worker, as every other process sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kattr.engine.records.runs import Failure, Run


@dataclass(frozen=True)
class Worker:
    id: int
    pid: int  # as its parent saw it, which may have been in another container
    device: str
    serves: tuple[str, ...]  # the requested devices whose runs it takes
    version: str
    activity: str
    progress: float | None  # of the activity, from 0 to 1
    memory: str
    stopping: bool
    origin: str  # the surroundings that it was started in
    card: str  # the hardware that it has taken, named alike in all surroundings
    presence: str  # the name of its file in hosts/; a worker that format 2 recorded has none, and counts as dead

    def takes(self, run: Run) -> bool:
        return run.origin == self.origin and run.device in self.serves


def preparing_worker(run: Run, workers: Sequence[Worker]) -> Worker | None:
    """Returns the run's worker while it is still starting or fetching a model, and else None."""
    serving = [worker for worker in workers if worker.takes(run)]
    return serving[0] if run.active and serving and serving[0].activity not in ("scoring", "idle") else None


@dataclass(frozen=True)
class WorkspaceProgress:
    """A workspace's runs and workers at one moment."""

    host: str
    written: float | None = None  # None if that host has published nothing yet
    runs: list[Run] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)
    failures: list[list[Failure]] = field(default_factory=list)  # the first ones of each run
