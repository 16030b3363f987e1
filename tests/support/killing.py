"""Kills workers at random moments: python -m tests.support.killing WORKSPACE KILLS

Each is forked from this process, which has imported torch already, so that fifty take seconds and not minutes.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

import transformers.models.bert.modeling_bert  # noqa: F401

import kattr.engine.worker.loop  # noqa: F401
from kattr.engine.worker.__main__ import main
from kattr.engine.workspace.supervisor import Supervisor
from kattr.store.presence import Presence
from kattr.store.store import Store


def kill_one(folder, rng, at_work):
    """Either at any moment of its life, or at any moment after it has stored something."""
    store = Store(folder)
    Supervisor(store).stop()  # clears away the last one
    presence, before = Presence.create(folder), store.runs.get(1).done
    store.workers.register("auto", "test", store.runs.get(1).origin, presence.name)
    store.db.close()  # a connection must not cross a fork
    if not (child := os.fork()):
        main(folder, presence)
    presence.file.close()
    store = Store(folder)
    while at_work and store.runs.get(1).done == before and store.runs.get(1).active:
        time.sleep(0.002)
    time.sleep(rng.uniform(0, 0.05 if at_work else 0.6))
    counted = store.runs.get(1).done
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    run = store.runs.get(1)
    assert counted <= run.done == store.db.value("SELECT count(*) FROM lookups") and not run.failed
    store.db.close()
    return run.active


if __name__ == "__main__":
    seeded = random.Random(0)
    print(sum(kill_one(Path(sys.argv[1]), seeded, turn % 2) for turn in range(int(sys.argv[2]))))
