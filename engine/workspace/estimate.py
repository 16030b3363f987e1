"""Estimates a run from what is missing, and from earlier runs on this host."""

import shutil
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.approximation import has_frozen_rows, suits_quick
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.engine.scoring.rules.quadrature import fixed_rule
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace, keeps_dense

_SUMMARY_BYTES = 5000
# Until the model has run here: BERT-base's size, and its speed on two CPU cores.
_GUESSED_NEURONS = 12 * 3072
_GUESSED_SECONDS_PER_NODE = 0.2
_RUNS_CONSULTED = 200
_QUICK_NODES = 0.6


def estimate(
    workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, device: str, dense: bool | None = None
) -> Estimate:
    store = workspace.store
    dense = keeps_dense(sets, dense)
    model = workspace.model_named(settings.model)
    neurons = model.space.size if model else _GUESSED_NEURONS
    pace = _Pace(
        [run for run in store.runs.recent(_RUNS_CONSULTED) if _is_like(run, settings, device)],
        has_frozen_rows(model) if model else True,
    )
    prompts, results = _missing(workspace, sets, settings, dense)
    seconds = prompts * pace.seconds_each(settings)

    quick_seconds = None
    quick = replace(settings, rule=QUICK)
    if prompts and quick != settings and (model is None or suits_quick(model)):
        by_quick = _missing(workspace, sets, quick, dense)[0] * pace.seconds_each(quick)
        quick_seconds = by_quick if by_quick < seconds else None
    disk_bytes = results * (4 * neurons * dense + _SUMMARY_BYTES)
    free_bytes = shutil.disk_usage(store.folder).free
    return Estimate(prompts, seconds, bool(pace.earlier), disk_bytes, free_bytes, dense, quick_seconds)


@dataclass(frozen=True)
class _Pace:
    earlier: Sequence[Run]
    has_frozen_rows: bool

    def seconds_each(self, settings: Settings) -> float:
        """From runs with these very settings if there are any, since costs in nodes are rough."""
        runs = [run for run in self.earlier if run.settings == settings.text] or self.earlier
        nodes = sum(run.computed * self._nodes(Settings.of(run)) for run in runs)
        seconds_per_node = sum(run.seconds for run in runs) / nodes if runs else _GUESSED_SECONDS_PER_NODE
        return self._nodes(settings) * seconds_per_node

    def _nodes(self, settings: Settings) -> float:
        """The cost of a prompt, in nodes. The residual's forward pass is half of one."""
        if settings.rule == QUICK and self.has_frozen_rows:
            return _QUICK_NODES
        if settings.rule in (AUTO, QUICK):  # auto is also the rule of every method without one
            return METHODS[settings.method].cost
        return len(fixed_rule(settings.rule).nodes) + 0.5


def _missing(workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, dense: bool) -> tuple[int, int]:
    """How many prompts are still to score, and how many results they make."""
    scope = workspace.scope(settings)
    missing = [workspace.store.results.count_missing(scope, each, dense) for each in dict.fromkeys(sets)]
    prompts = sum(items for items, _ in missing)
    foils = sum(foils for _, foils in missing)
    return prompts, foils if settings.contrasts else prompts + foils


def _is_like(run: Run, settings: Settings, device: str) -> bool:
    same_device = device in (run.device, run.environment.get("device"))
    here = run.environment.get("host") == socket.gethostname()
    return bool(run.rate) and not run.job and run.model == settings.model and same_device and here
