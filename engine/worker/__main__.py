"""The worker's entry point: python -P -m kattr.engine.worker WORKSPACE PRESENCE DESCRIPTOR"""

import gc
import logging
import os
import sys
from pathlib import Path

from kattr.engine.worker.watchdog import Watchdog
from kattr.prompts.errors import KattrError
from kattr.store.presence import Presence
from kattr.store.store import Store

log = logging.getLogger("kattr")
# A large import holds the database for minutes, and a run should outwait it.
_BUSY_SECONDS = 86_400


def main(folder: Path, presence: Presence) -> None:
    store = Store(folder, _BUSY_SECONDS, presence)
    with store.db.writing():  # This waits for the transaction that started this process.
        worker = store.workers.own()
    if worker is None:
        return
    with Watchdog(store, worker):
        gc.disable()  # The libraries make many lasting objects, and each collection takes up to a second.
        from kattr.engine.worker.loop import serve  # torch is slow to import, so the watchdog starts first

        gc.freeze()
        gc.enable()
        serve(store, worker)
        store.workers.remove(worker.id)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    workspace = Path(sys.argv[1])
    name = sys.argv[2]
    descriptor = int(sys.argv[3])
    try:
        main(workspace, Presence(workspace, name, os.fdopen(descriptor, "r+b")))
    except KattrError as error:
        log.error("%s", error)
        sys.exit(1)
