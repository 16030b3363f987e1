"""A workspace's progress, also kept as a small file for other hosts, which must not open its database."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from kattr.prompts.errors import KattrError
from kattr.prompts.saving import replacing
from kattr.store.run import Failure, Run
from kattr.store.store import Store
from kattr.store.workers import Worker

_FILE_NAME = "progress.json"
_FAILURES_PUBLISHED = 20
_publishing = threading.Lock()  # a process's threads would share one draft


@dataclass(frozen=True)
class Bulletin:
    host: str
    written: float | None = None  # None if that host has published nothing yet
    runs: list[Run] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)
    failures: list[list[Failure]] = field(default_factory=list)  # the first ones of each run

    @classmethod
    def of(cls, store: Store, most_failures: int) -> "Bulletin":
        runs = store.runs.current()
        failures = [store.runs.failures(run, most_failures) for run in runs]
        return cls(socket.gethostname(), time.time(), runs, store.workers.living(), failures)


def publish(store: Store) -> None:
    """Does nothing if it cannot, as on a full disk."""
    with _publishing, suppress(KattrError):
        content = json.dumps(asdict(Bulletin.of(store, _FAILURES_PUBLISHED)))
        store.db.confirm()
        with replacing(store.folder / _FILE_NAME) as draft:
            draft.touch(mode=0o600)
            draft.write_text(content)


def read_bulletin(folder: Path, host: str) -> Bulletin:
    """The latest one. `host` has the workspace now; the workers of an earlier host are gone."""
    try:
        record = json.loads((folder / _FILE_NAME).read_bytes())
        runs = [Run(**run | {"set_names": tuple(run["set_names"])}) for run in record["runs"]]
        workers = [Worker(**worker) for worker in record["workers"] if record["host"] == host]
        failures = [[Failure(**each) for each in of_run] for of_run in record["failures"]]
        return Bulletin(host, record["written"], runs, workers, failures)
    except (OSError, ValueError, TypeError, LookupError):  # none yet, or another version's
        return Bulletin(host)
