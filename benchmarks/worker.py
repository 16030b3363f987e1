"""Drives a real worker for the benchmarks."""

import time

import numpy as np

from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace
from kattr.prompts.items import Item
from kattr.store.runs import Run


def score(workspace: Workspace, items: list[Item], settings: Settings, device: str) -> tuple[Run, np.ndarray]:
    run = workspace.wait(workspace.submit_items(items, settings, device))
    if run.computed != len(items):
        raise SystemExit(run.error or f"Only {run.computed} of {len(items)} prompts were computed.")
    scored = workspace.reader.scored(items, workspace.scope_of(run))
    return run, np.stack([workspace.reader.scores(each.target) for each in scored if each])


def worker_memory(workspace: Workspace) -> str:
    """The peak on a CPU, which the worker reports as it goes idle."""
    while (worker := workspace.store.workers.living()[0]).activity != "idle":
        time.sleep(0.05)
    return worker.memory
