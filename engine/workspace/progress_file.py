"""Publishes a workspace's progress as a small file for other hosts, which must not open its database."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from kattr.engine.records.runs import Failure, Run
from kattr.engine.records.workers import Worker, WorkspaceProgress
from kattr.prompts.errors import KattrError
from kattr.prompts.saving import replacing
from kattr.store.store import Store

_FILE_NAME = "progress.json"
_FAILURES_PUBLISHED = 20
_publishing = threading.Lock()  # The threads of one process would otherwise write the same draft file.


def progress_of(store: Store, most_failures: int) -> WorkspaceProgress:
    runs = store.runs.current()
    failures = [store.runs.failures(run, most_failures) for run in runs]
    return WorkspaceProgress(socket.gethostname(), time.time(), runs, store.workers.living(), failures)


def publish(store: Store) -> None:
    """Writes the progress file. It does nothing if it cannot, as on a full disk."""
    with _publishing, suppress(KattrError):
        content = json.dumps(asdict(progress_of(store, _FAILURES_PUBLISHED)))
        store.db.confirm()
        with replacing(store.folder / _FILE_NAME, private=True) as draft:
            draft.write_text(content)


def read_progress(folder: Path, host: str) -> WorkspaceProgress:
    """Reads the progress file. `host` has the workspace now, so workers of any other host are left out."""
    try:
        record = json.loads((folder / _FILE_NAME).read_bytes())
        runs = [Run(**run | {"set_names": tuple(run["set_names"])}) for run in record["runs"]]
        workers = [Worker(**worker) for worker in record["workers"] if record["host"] == host]
        failures = [[Failure(**each) for each in of_run] for of_run in record["failures"]]
        return WorkspaceProgress(host, record["written"], runs, workers, failures)
    except (OSError, ValueError, TypeError, LookupError):  # There is no file yet, or another version wrote it.
        return WorkspaceProgress(host)
