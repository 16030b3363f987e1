"""The checks behind `kattr doctor`."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from kattr.engine.machine import gpu_advice, limits
from kattr.engine.workspace.supervisor import worker_version
from kattr.engine.workspace.workspace import Workspace, workspace_folder
from kattr.prompts.display import counted, size_text
from kattr.prompts.errors import KattrError
from kattr.store.database import SQLITE_VERSION

_LIBRARIES = ("kattr", "torch", "transformers", "textual", "numpy", "ray")
# What BERT-base needs for its worker, and for its download with some results.
_LEAST_MEMORY = 2e9
_LEAST_DISK = 1e9
_PROBE_SECONDS = 180


@dataclass(frozen=True)
class Checkup:
    name: str
    detail: str
    problem: str = ""  # what is wrong and what to do, if anything is


def machine_checks() -> Iterator[Checkup]:
    installed = ", ".join(f"{name} {found}" for name in _LIBRARIES if (found := _version(name)))
    yield Checkup("versions", f"Python {platform.python_version()}, SQLite {SQLITE_VERSION}, {installed}")
    yield from _device_checks()
    free = limits.free_memory()
    short = "Scoring BERT-base on the CPU needs about 2 GB. Free some memory." if free < _LEAST_MEMORY else ""
    yield Checkup("memory", f"{size_text(free)} free of {size_text(limits.total_memory())}", short)


def workspace_checks(given: str | None) -> Iterator[Checkup]:
    folder = workspace_folder(given)
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))).free
    short = "Free some space, or choose another workspace with --workspace." if free < _LEAST_DISK else ""
    yield Checkup("disk", f"{size_text(free)} free for the workspace", short)
    try:
        store = Workspace(folder).store
        store.db.check_integrity()
        contents = f"{counted(len(store.sets.all()), 'set')}, {counted(len(store.runs.recent()), 'run')}"
        workers = store.workers.living()
        waiting = [run for run in store.runs.unfinished() if run.active]
    except KattrError as error:
        yield Checkup("workspace", str(folder), str(error))
        return
    # Opening the workspace closes its files to others, unless they are another user's or the disk ignores modes.
    exposed = folder.stat().st_mode & 0o077 and store.db.path.stat().st_mode & 0o066
    privacy = "Other users can open its database. Run chmod 700 on the folder." if exposed else ""
    yield Checkup("workspace", f"{folder}: {contents}, {size_text(store.garbage.disk_use())}", privacy)
    problem = ""
    if any(worker.version != worker_version() for worker in workers):
        problem = "A worker is from another version of kattr. The next run replaces it, or run 'kattr worker stop'."
    elif waiting and not workers:
        problem = f"Run {waiting[0].id} has no worker. 'kattr wait' starts one."
    yield Checkup(
        "workers", ", ".join(f"{w.pid} on {w.device}, {w.activity}" for w in workers) or "none running", problem
    )


def _device_checks() -> Iterator[Checkup]:
    probe = _run([sys.executable, "-P", "-m", "kattr.engine.worker.probe"])
    if probe.returncode:
        cause = (probe.stderr.strip().splitlines() or [f"exit code {probe.returncode}"])[-1]
        yield Checkup("devices", "torch does not start", f"{cause}. Install torch again.")
        return
    seen = json.loads(probe.stdout.splitlines()[-1])
    yield Checkup("cpu", counted(seen["threads"], "thread"))
    for index, gpu in enumerate(seen["gpus"]):
        if "error" in gpu:
            advice = "If the card is not simply full, install a torch build that supports it, from pytorch.org."
            yield Checkup(f"cuda:{index}", "cannot compute", f"{gpu['error']}. {advice}")
        else:
            yield Checkup(f"cuda:{index}", f"{gpu['name']}, {size_text(gpu['free'])} free of {size_text(gpu['total'])}")
    if not seen["gpus"]:
        yield _unseen_gpus(seen["cuda"])


def _unseen_gpus(cuda_build: str | None) -> Checkup:
    listing = gpu_advice.driver_listing()
    if listing is None:
        return Checkup("gpu", "none found, so runs use the CPU")
    if not listing.card:
        return Checkup(
            "gpu", "nvidia-smi lists none", f"{listing.complaint} Runs use the CPU until the driver works.".strip()
        )
    return Checkup("gpu", f"torch cannot use {listing.card}", gpu_advice.remedy_for_unseen(cuda_build))


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"It gave no answer in {_PROBE_SECONDS} s")


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return ""
