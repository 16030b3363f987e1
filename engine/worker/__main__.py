"""The worker's entry point: python -P -m kattr.engine.worker WORKSPACE WORKER_ID DEVICE"""

import logging
import sys
import time
from pathlib import Path

from kattr.engine.worker.devices import prepare_process, resolve_device
from kattr.engine.worker.loop import WorkLoop
from kattr.prompts.errors import KattrError
from kattr.store import locks
from kattr.store.store import Store

# A large import holds the database for minutes, and a run should outwait it.
_BUSY_SECONDS = 86_400


def main(store: Store, worker_id: int, request: str) -> None:
    try:
        device = resolve_device(request)
    except (KattrError, RuntimeError) as error:  # torch raises the latter for a card that is unavailable
        while run := store.queue.next_run([request]):
            store.runs.fail(run, str(error))
        return
    while not (device_lock := locks.try_hold(store.db.lock_path(device.lock_name))):
        # The device's worker usually takes this request too; if not, wait for it to leave.
        others = [worker for worker in store.workers.living() if worker.id != worker_id]
        if any(request in worker.serves for worker in others) or not store.queue.next_run([request]):
            return
        time.sleep(0.2)
    with device_lock:
        store.workers.set_device(worker_id, device.name, device.serves)
        logging.getLogger("kattr").info("Worker %d serves %s (%s)", worker_id, device.name, device.hardware)
        WorkLoop(store, worker_id, device).serve()


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("kattr").setLevel(logging.INFO)
    prepare_process()
    opened, own_id = Store(Path(sys.argv[1]), _BUSY_SECONDS), int(sys.argv[2])
    main(opened, own_id, sys.argv[3])
    if opened.db.path.exists():
        opened.workers.remove(own_id)
