"""How long a run would take, and how much it would store."""

import shutil
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.attribution.quadrature import fixed_rule
from kattr.engine.models.folder import fingerprint
from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace, keeps_dense
from kattr.store.run import Run
from kattr.store.sets import StoredSet

LARGE_RUN = 500
_SUMMARY_BYTES = 5000
# Until the model has run here: BERT-base's size, and its speed on two CPU cores.
_GUESSED_NEURONS, _GUESSED_SECONDS_PER_NODE = 12 * 3072, 0.3
_AUTO_NODES = 2.4
_METHOD_NODES = {"activation": 0.1, "gradient": 0.2, "ablation": 2.5, "shapley": 17}
_RUNS_CONSULTED = 200


@dataclass(frozen=True)
class Estimate:
    prompts: int  # still to score
    seconds: float
    measured: bool  # whether the time comes from earlier runs on this host
    disk_bytes: int
    free_bytes: int
    dense: bool  # whether it would keep every score


def estimate(
    workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, device: str, dense: bool | None = None
) -> Estimate:
    store, scope = workspace.store, workspace.scope(settings)
    dense = keeps_dense(sets, dense)
    missing = [store.results.count_missing(scope, each, dense) for each in dict.fromkeys(sets)]
    prompts, answers = sum(count for count, _ in missing), sum(count for _, count in missing)
    model = store.models.named(settings.model, fingerprint(settings.model))
    neurons = model.layers * model.width if model else _GUESSED_NEURONS

    earlier = [run for run in store.runs.recent(_RUNS_CONSULTED) if _is_like(run, settings, device)]
    nodes = sum(run.computed * _nodes(Settings.of(run)) for run in earlier)
    seconds_per_node = sum(run.seconds for run in earlier) / nodes if earlier else _GUESSED_SECONDS_PER_NODE
    return Estimate(
        prompts,
        prompts * _nodes(settings) * seconds_per_node,
        bool(earlier),
        answers * (4 * neurons * dense + _SUMMARY_BYTES),
        shutil.disk_usage(store.folder).free,
        dense,
    )


def _is_like(run: Run, settings: Settings, device: str) -> bool:
    same_device = device in (run.device, run.environment.get("device"))
    here = run.environment.get("host") == socket.gethostname()
    return bool(run.rate) and not run.job and run.model == settings.model and same_device and here


def _nodes(settings: Settings) -> float:
    """The cost of a prompt, in nodes. The residual's forward pass is half of one."""
    if settings.method != "ig":
        return _METHOD_NODES[settings.method]
    return _AUTO_NODES if settings.rule == "auto" else len(fixed_rule(settings.rule).nodes) + 0.5
