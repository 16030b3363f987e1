"""Computes on a Ray cluster. Its actors get questions and give back results; they never see the workspace."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kattr.engine.machine.device_names import RAY_PREFIX
from kattr.engine.models.folder import folders_of
from kattr.engine.models.lora import open_source
from kattr.engine.models.source import ModelSource
from kattr.engine.records.edits import Edit
from kattr.engine.records.models import Model
from kattr.engine.scoring.batching import rows_of
from kattr.engine.scoring.gpu_faults import GpuLost
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scorer import Answered, Scorer
from kattr.engine.worker.devices import prepare_process
from kattr.engine.worker.resolving import resolve_device
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.prompts.errors import KattrError

log = logging.getLogger(__name__)
_CORES_PER_ACTOR = 8
_CPU_SHIPMENT = 16
_GPU_SHIPMENT = 1024
# A shipment's scores come back as one object, which both sides must hold.
_MOST_SHIPPED_BYTES = 160_000_000
_DEATHS_BEFORE_FAILURE = 3
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class _Shipment:
    questions: dict[int, Question]  # those that go to one actor in one call, by place
    deaths: int = 0  # how many actors have died while they had it


class Actor:
    """Scores on one node. It loads the model on first use, so a restart needs nothing from the actor that died."""

    def __init__(self, model: Model, edit: Edit | None, setup: ScoringSetup) -> None:
        self._model = model
        self._edit = edit
        self._setup = setup
        self._scorer: Scorer | None = None

    def ping(self) -> None:
        """Does nothing. Its return shows that the actor is up."""

    def compute(self, questions: dict[int, Question]) -> Answered | str:
        """Returns the results, or the reason why this node can give none."""
        try:
            self._scorer = self._scorer or self._load()
            places = list(questions)
            batches = self._scorer.score(list(questions.values()))
            return {places[own]: result for batch in batches for own, result in batch.items()}
        except KattrError as error:
            return str(error)
        except GpuLost:
            os._exit(1)  # Ray restarts an actor that dies, but not one that exits in good order

    def _load(self) -> Scorer:
        prepare_process()
        # A hub model is fetched at the submitter's commit. A folder is hashed here, since it may differ.
        checkpoint = open_source(self._model.name, None if folders_of(self._model.name) else self._model)
        if checkpoint.original.identity != self._model.identity:
            raise KattrError(f"{self._model.name} holds another model there.")
        checkpoint.edit = self._edit
        device = resolve_device("auto")
        settings = self._setup.settings
        network = device.load(checkpoint, settings.precision, lambda *_: None)
        return Scorer(network, checkpoint.tokeniser, settings, device.budget(network), self._setup.dense)


class Cluster:
    """Shares questions among Ray actors: one for each GPU or, without GPUs, for every few cores."""

    def __init__(self, ray: Any, source: ModelSource, setup: ScoringSetup) -> None:
        self._ray = ray
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        needs: list[dict[str, int]] = [{"num_gpus": 1} for node in nodes for _ in range(int(node.get("GPU", 0)))]
        self._shipment = _GPU_SHIPMENT if needs else _CPU_SHIPMENT
        if setup.dense:
            self._shipment = min(self._shipment, max(1, _MOST_SHIPPED_BYTES // source.model.space.score_bytes))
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
            self._await(remote.options(**each).remote(source.original, source.edit, setup))

    def score(self, questions: Sequence[Question]) -> Iterator[Answered]:
        waiting = self._shipments(questions)
        busy: dict[Any, tuple[Any, _Shipment]] = {}
        last_busy = time.monotonic()
        while waiting or busy:
            while waiting and self._idle:
                actor = self._idle.popleft()
                shipment = waiting.popleft()
                busy[actor.compute.remote(shipment.questions)] = actor, shipment
            if busy:
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _PATIENCE_SECONDS:
                raise KattrError(
                    f"The Ray cluster had no room for an actor in {_PATIENCE_SECONDS} s. Retry the run later."
                )
            ready, _ = self._ray.wait([*busy, *self._starting], timeout=2)
            if not ready:
                yield {}  # lets the worker notice a pause or a cancellation
            elif ready[0] in self._starting:
                self._admit(ready[0])
            else:
                yield self._results(ready[0], *busy.pop(ready[0]), waiting)

    def _shipments(self, questions: Sequence[Question]) -> deque[_Shipment]:
        """Divides the questions so that those of like shape stay together, as do two that can share a row."""
        rows = sorted(rows_of(questions), key=lambda row: (row.shape, row.length))
        size = min(self._shipment, math.ceil(len(rows) / self._size))
        parts = (rows[start : start + size] for start in range(0, len(rows), size))
        return deque(_Shipment({place: questions[place] for row in part for place in row.places}) for part in parts)

    def _results(self, call: Any, actor: Any, shipment: _Shipment, waiting: deque[_Shipment]) -> Answered:
        try:
            results = self._ray.get(call)
        except (self._ray.exceptions.RayActorError, self._ray.exceptions.OutOfMemoryError):
            log.warning("An actor died with %d prompts, which go back in line", len(shipment.questions))
            self._await(actor)
            return self._after_death(shipment, waiting)
        if isinstance(results, str):
            raise KattrError(f"On a node of the Ray cluster: {results}")
        self._idle.append(actor)
        return results

    def _await(self, actor: Any) -> None:
        """Pings an actor that is starting. Ray holds the call until the actor is up, because it may be retried."""
        self._starting[actor.ping.options(max_task_retries=-1).remote()] = actor

    def _admit(self, call: Any) -> None:
        try:
            self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise KattrError(f"An actor could not start. Is the same kattr on every node? ({cause})") from error
        self._idle.append(self._starting.pop(call))

    def _after_death(self, shipment: _Shipment, waiting: deque[_Shipment]) -> Answered:
        """Queues a dead actor's questions again. After two deaths they go singly, so that only the culprit fails."""
        deaths = shipment.deaths + 1
        if deaths > _DEATHS_BEFORE_FAILURE:
            return dict.fromkeys(shipment.questions, f"Actors died {deaths} times on this prompt.")
        if deaths < 2:
            waiting.append(_Shipment(shipment.questions, deaths))
        else:
            waiting.extend(_Shipment({place: each}, deaths) for place, each in shipment.questions.items())
        return {}


@contextmanager
def connected(device: str) -> Iterator[Any]:
    """Connects to a Ray cluster. Leaving the context ends the actors, which frees the cluster."""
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
