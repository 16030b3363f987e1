"""Estimates a run from what is missing, and from earlier runs on this host."""

import shutil
import socket
from collections.abc import Sequence

from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.rules.quadrature import fixed_rule
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace, keeps_dense

_SUMMARY_BYTES = 5000
# Until the model has run here: BERT-base's size, and its speed on two CPU cores.
_GUESSED_NEURONS = 12 * 3072
_GUESSED_SECONDS_PER_NODE = 0.3
_RUNS_CONSULTED = 200


def estimate(
    workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, device: str, dense: bool | None = None
) -> Estimate:
    store = workspace.store
    scope = workspace.scope(settings)
    dense = keeps_dense(sets, dense)
    missing = [store.results.count_missing(scope, each, dense) for each in dict.fromkeys(sets)]
    prompts = sum(items for items, _ in missing)
    foils = sum(foils for _, foils in missing)
    results = foils if settings.contrasts else prompts + foils
    model = workspace.model_named(settings.model)
    neurons = model.space.size if model else _GUESSED_NEURONS

    earlier = [run for run in store.runs.recent(_RUNS_CONSULTED) if _is_like(run, settings, device)]
    nodes = sum(run.computed * _nodes(Settings.of(run)) for run in earlier)
    seconds_per_node = sum(run.seconds for run in earlier) / nodes if earlier else _GUESSED_SECONDS_PER_NODE
    return Estimate(
        prompts,
        prompts * _nodes(settings) * seconds_per_node,
        bool(earlier),
        results * (4 * neurons * dense + _SUMMARY_BYTES),
        shutil.disk_usage(store.folder).free,
        dense,
    )


def _is_like(run: Run, settings: Settings, device: str) -> bool:
    same_device = device in (run.device, run.environment.get("device"))
    here = run.environment.get("host") == socket.gethostname()
    return bool(run.rate) and not run.job and run.model == settings.model and same_device and here


def _nodes(settings: Settings) -> float:
    """The cost of a prompt, in nodes. The residual's forward pass is half of one."""
    if settings.rule == "auto":  # as it is for every method without a rule
        return METHODS[settings.method].cost
    return len(fixed_rule(settings.rule).nodes) + 0.5
