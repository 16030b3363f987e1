"""Computes on a Ray cluster. Its actors get queries and give back results; they never see the workspace."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kattr.engine.attribution.batch import Query
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.settings import RAY_PREFIX
from kattr.engine.worker.computing import Assignment, Computed, Computer
from kattr.engine.worker.devices import prepare_process, resolve_device
from kattr.prompts.errors import KattrError
from kattr.store.edits import Edit
from kattr.store.models import Model

log = logging.getLogger(__name__)
_CORES_PER_ACTOR = 8
_CPU_SHIPMENT, _GPU_SHIPMENT = 16, 1024
_DEATHS_BEFORE_FAILURE = 3


class Actor:
    """Loads the model on first use, so that a restarted actor needs nothing from the one that died."""

    def __init__(self, model: Model, edit: Edit | None, assignment: Assignment) -> None:
        self._model, self._edit, self._assignment = model, edit, assignment
        self._computer: Computer | None = None

    def compute(self, work: list[Query]) -> Computed | str:
        """The results, or why this node can give none."""
        try:
            self._computer = self._computer or self._load()
        except KattrError as error:
            return str(error)
        return {key: result for batch in self._computer(work) for key, result in batch.items()}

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
        self._actors = [
            remote.options(**each).remote(checkpoint.original, checkpoint.edit, assignment) for each in needs
        ]

    def __call__(self, work: list[Query]) -> Iterator[Computed]:
        ray, ordered = self._ray, sorted(work, key=lambda query: (len(query.positions), len(query.token_ids)))
        size = min(self._shipment, -(-len(work) // len(self._actors)))
        waiting = deque((ordered[start : start + size], 0) for start in range(0, len(work), size))
        idle = deque(self._actors)
        busy: dict[Any, tuple[Any, list[Query], int]] = {}
        while waiting or busy:
            while waiting and idle:
                actor, (queries, deaths) = idle.popleft(), waiting.popleft()
                busy[actor.compute.remote(queries)] = actor, queries, deaths
            # An empty batch every so often lets the worker notice a pause or a cancellation.
            ready, _ = ray.wait(list(busy), timeout=2)
            if not ready:
                yield {}
                continue
            actor, queries, deaths = busy.pop(ready[0])
            try:
                results = ray.get(ready[0])
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                log.warning("An actor died with %d prompts, which go back in line", len(queries))
                results = self._after_death(queries, deaths + 1, waiting)
                self._await_restart(actor)
            if isinstance(results, str):
                raise KattrError(f"On a node of the Ray cluster: {results}")
            idle.append(actor)
            yield results

    def _after_death(self, queries: list[Query], deaths: int, waiting: deque[tuple[list[Query], int]]) -> Computed:
        """After two deaths prompts go singly, so that only the culprit fails."""
        if deaths > _DEATHS_BEFORE_FAILURE:
            return dict.fromkeys(self._assignment.keys(queries[0]), f"Actors died {deaths} times on this prompt.")
        waiting.extend([(queries, deaths)] if deaths < 2 else [([query], deaths) for query in queries])
        return {}

    def _await_restart(self, actor: Any) -> None:
        """Ray holds a call that may be retried until the actor is back, and later calls queue behind it."""
        actor.compute.options(max_task_retries=-1).remote([])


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
