"""Drives a real worker for the benchmarks."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set


@contextmanager
def scratch_workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        try:
            yield workspace
        finally:
            workspace.supervisor.stop()


def score(workspace: Workspace, items: Sequence[Item], settings: Settings, device: str, dense: bool = True) -> Run:
    frozen = workspace.store.sets.freeze(make_set("benchmark", items))
    run = workspace.wait(workspace.submit([frozen], settings, device, dense))
    if run.failed or not run.computed:
        raise SystemExit(run.error or f"Only {run.computed} of {len(items)} prompts were computed.")
    return run


def scores_of(workspace: Workspace, items: Sequence[Item], run: Run) -> np.ndarray:
    scored = workspace.reader.scored(items, workspace.scope_of(run))
    return np.stack([workspace.reader.scores(each.target) for each in scored if each])


def relative_errors(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.linalg.norm(scores - truth, axis=(1, 2)) / np.linalg.norm(truth, axis=(1, 2))


def worker_memory(workspace: Workspace) -> str:
    """The peak on a CPU, which the worker reports as it goes idle."""
    while (worker := workspace.store.workers.living()[0]).activity != "idle":
        time.sleep(0.05)
    return worker.memory
