"""Does a worker's job in the caller's own process, on a model that the caller holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import torch

from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.models.live import LiveModel
from kattr.engine.models.precision import precision_restored
from kattr.engine.records.runs import Run
from kattr.engine.worker.devices import Device, prepared_for_a_while
from kattr.engine.worker.executor import Executor
from kattr.engine.worker.loop import WorkLoop
from kattr.engine.workspace.supervisor import Supervisor, worker_version
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.store.presence import Presence
from kattr.store.store import Store


def work_here(store: Store, run: Run, live: LiveModel, on_progress: Callable[[Run], None]) -> Run:
    """Carries out the run to its end. The process is registered as a worker meanwhile, so others see if it dies."""
    Supervisor(store).revive()  # frees what a process that died was holding
    presence = Presence.create(store.folder)
    origin = f"{IN_PROCESS} {presence.name}"
    with store.db.writing():
        worker_id = store.workers.register(IN_PROCESS, worker_version(), origin, presence.name)
        store.workers.set_pid(worker_id, os.getpid())
        store.runs.move(run.id, origin, IN_PROCESS)

    def between_batches() -> None:
        if any(worker.id == worker_id and worker.stopping for worker in store.workers.living()):
            store.runs.hold(run, "The workers were stopped.")
        on_progress(store.runs.get(run.id))

    device = _device_of(live)
    executor = Executor(store, worker_id, device, origin, live)
    executor.between_batches = between_batches
    loop = WorkLoop(store, worker_id, device, origin, executor)
    try:
        with _torch_as_it_was(), prepared_for_a_while():
            while (run := store.runs.get(run.id)).active:
                if not loop.work_on(run):
                    store.runs.fail(run, "A CUDA error has broken the GPU for this process. Restart Python.")
    except BaseException:
        with suppress(KattrError):  # it may have ended just now
            store.runs.cancel(run.id)  # nobody else could go on with it
        raise
    finally:
        store.workers.remove(worker_id)
        presence.leave()
        live.unload()
    return run


def _device_of(live: LiveModel) -> Device:
    if live.device.type == "cpu":
        return Device("cpu", counted(torch.get_num_threads(), "thread"), "cpu", (IN_PROCESS,))
    card = torch.cuda.get_device_properties(live.device)
    return Device(str(live.device), card.name, str(card.uuid), (IN_PROCESS,))


@contextmanager
def _torch_as_it_was() -> Iterator[None]:
    """Keeps the caller's torch modes away from the scores, and restores them afterwards."""
    with (
        precision_restored(),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield
