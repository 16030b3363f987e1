"""Computes on a Ray cluster. Its actors get queries and give back results; they never see the workspace."""

import logging
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kattr.engine.attribution.batch import Query
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.settings import RAY_PREFIX
from kattr.engine.worker.computing import Assignment, Computed, Computer
from kattr.engine.worker.devices import prepare_process
from kattr.engine.worker.gpu_faults import GpuLost
from kattr.engine.worker.resolving import resolve_device
from kattr.prompts.errors import KattrError
from kattr.store.edits import Edit
from kattr.store.models import Model

log = logging.getLogger(__name__)
_CORES_PER_ACTOR = 8
_CPU_SHIPMENT, _GPU_SHIPMENT = 16, 1024
_DEATHS_BEFORE_FAILURE = 3
_PATIENCE_SECONDS = 300
# Queries, with how many actors have died on them.
Shipments = deque[tuple[list[Query], int]]


class Actor:
    """Loads the model on first use, so that a restarted actor needs nothing from the one that died."""

    def __init__(self, model: Model, edit: Edit | None, assignment: Assignment) -> None:
        self._model, self._edit, self._assignment = model, edit, assignment
        self._computer: Computer | None = None

    def answer(self) -> None:
        """Shows that it is up."""

    def compute(self, work: list[Query]) -> Computed | str:
        """The results, or why this node can give none."""
        try:
            self._computer = self._computer or self._load()
            return {key: result for batch in self._computer(work) for key, result in batch.items()}
        except KattrError as error:
            return str(error)
        except GpuLost:
            os._exit(1)  # Ray restarts an actor that dies, but not one that exits in good order

    def _load(self) -> Computer:
        prepare_process()
        # A hub model is fetched at the submitter's commit. A folder is hashed here, since it may differ.
        checkpoint = Checkpoint(self._model.name, self._model if self._model.identity.startswith("hub:") else None)
        if checkpoint.original.identity != self._model.identity:
            raise KattrError(f"{self._model.name} holds another model there.")
        checkpoint.edit, device = self._edit, resolve_device("auto")
        network = device.load(checkpoint, self._assignment.settings.precision, lambda *_: None)
        return Computer(network, checkpoint.encoder, self._assignment, device.budget(network))


class Cluster:
    """An actor for each GPU, or without GPUs for every few cores."""

    def __init__(self, ray: Any, checkpoint: Checkpoint, assignment: Assignment) -> None:
        self._ray, self._assignment = ray, assignment
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        needs: list[dict[str, int]] = [{"num_gpus": 1} for node in nodes for _ in range(int(node.get("GPU", 0)))]
        self._shipment = _GPU_SHIPMENT if needs else _CPU_SHIPMENT
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        needs = needs or [
            {"num_cpus": min(count, _CORES_PER_ACTOR)}
            for count in cores
            for _ in range(max(1, count // _CORES_PER_ACTOR))
        ]
        if not needs:
            raise KattrError("The Ray cluster has no node with a CPU or a GPU to spare.")
        remote = ray.remote(max_restarts=-1)(Actor)
        self._size = len(needs)
        self._idle: deque[Any] = deque()
        # An actor gets work only once it has answered, since another job may be holding its place in the cluster.
        self._starting: dict[Any, Any] = {}
        for each in needs:
            self._await(remote.options(**each).remote(checkpoint.original, checkpoint.edit, assignment))

    def __call__(self, work: list[Query]) -> Iterator[Computed]:
        ray, ordered = self._ray, sorted(work, key=lambda query: (len(query.positions), len(query.token_ids)))
        size = min(self._shipment, -(-len(work) // self._size))
        waiting = deque((ordered[start : start + size], 0) for start in range(0, len(work), size))
        busy: dict[Any, tuple[Any, list[Query], int]] = {}
        last_busy = time.monotonic()
        while waiting or busy:
            while waiting and self._idle:
                actor, (queries, deaths) = self._idle.popleft(), waiting.popleft()
                busy[actor.compute.remote(queries)] = actor, queries, deaths
            if busy:
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _PATIENCE_SECONDS:
                raise KattrError(
                    f"The Ray cluster had no room for an actor in {_PATIENCE_SECONDS} s. Retry the run later."
                )
            ready, _ = ray.wait([*busy, *self._starting], timeout=2)
            if not ready:
                yield {}  # lets the worker notice a pause or a cancellation
            elif ready[0] in self._starting:
                self._admit(ready[0])
            else:
                yield self._results(ready[0], *busy.pop(ready[0]), waiting)

    def _results(self, call: Any, actor: Any, queries: list[Query], deaths: int, waiting: Shipments) -> Computed:
        try:
            results = self._ray.get(call)
        except (self._ray.exceptions.RayActorError, self._ray.exceptions.OutOfMemoryError):
            log.warning("An actor died with %d prompts, which go back in line", len(queries))
            self._await(actor)
            return self._after_death(queries, deaths + 1, waiting)
        if isinstance(results, str):
            raise KattrError(f"On a node of the Ray cluster: {results}")
        self._idle.append(actor)
        return results

    def _await(self, actor: Any) -> None:
        """Ray holds a call that may be retried until the actor is up."""
        self._starting[actor.answer.options(max_task_retries=-1).remote()] = actor

    def _admit(self, call: Any) -> None:
        try:
            self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise KattrError(f"An actor could not start. Is the same kattr on every node? ({cause})") from error
        self._idle.append(self._starting.pop(call))

    def _after_death(self, queries: list[Query], deaths: int, waiting: Shipments) -> Computed:
        """After two deaths prompts go singly, so that only the culprit fails."""
        if deaths > _DEATHS_BEFORE_FAILURE:
            return dict.fromkeys(self._assignment.keys(queries[0]), f"Actors died {deaths} times on this prompt.")
        waiting.extend([(queries, deaths)] if deaths < 2 else [([query], deaths) for query in queries])
        return {}


@contextmanager
def connected(device: str) -> Iterator[Any]:
    """Leaving ends the actors, and so frees the cluster."""
    import ray  # an optional extra

    address = device.removeprefix(RAY_PREFIX)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.WARNING)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise KattrError(f"Could not reach a Ray cluster at {address}: {str(error).strip().splitlines()[0]}") from error
    try:
        yield ray
    finally:
        ray.shutdown()
