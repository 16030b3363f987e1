"""Estimates a run from what is missing, and from earlier runs on this host."""

import shutil
import socket
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from kattr.engine.experiments.job import Job, Workload
from kattr.engine.experiments.spec import Sampling, Spec
from kattr.engine.models.shape import BERT_SHAPE
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.results import SUMMARY_BYTES
from kattr.engine.records.runs import Run, is_dense_by_default
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import BERT_BASE, Space
from kattr.engine.records.token_scores import TOP_IN_CELL, TOP_OVERALL
from kattr.engine.scoring.approximation import has_frozen_rows, suits_quick
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.rules import AUTO, QUICK
from kattr.engine.scoring.rules.quadrature import fixed_rule
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace

# These guesses serve until the model has run here: BERT-base's speed on two CPU cores.
_GUESSED_TOKENS = 11
_GUESSED_SECONDS_PER_NODE = 0.2
# A small model's time goes mostly to its vocabulary, which does not shrink with its layers.
_LEAST_RELATIVE_COST = 0.1
_RUNS_CONSULTED = 200
_RUNS_MEASURED = 5
_QUICK_NODES = 0.6
_AUTO_NODES_BY_TOKEN = 6
_BYTES_PER_TOKEN = 4.5
_BYTES_PER_KEPT_SCORE = 12
# A result's lookup and its index each hold the prompt, and its tokens take twice as much.
_COPIES_OF_A_PROMPT = 4


def estimate(
    workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, device: str, dense: bool | None = None
) -> Estimate:
    store = workspace.store
    model = workspace.model_named(settings.model)
    known_space = workspace.space_of(settings.model)
    space = known_space or BERT_BASE
    if dense is None:
        dense = is_dense_by_default(sum(each.size for each in set(sets)), space)
    prompts, results = _missing(workspace, sets, settings, dense)
    score_bytes = space.score_bytes if dense else 0
    text_bytes = int(_COPIES_OF_A_PROMPT * _mean_length(workspace, sets)) if results else 0
    disk_bytes = results * (score_bytes + SUMMARY_BYTES + text_bytes)
    free_bytes = shutil.disk_usage(store.folder).free
    if settings.by_token:
        timed = _estimate_by_token(workspace, sets, settings, device, prompts)
        cells = space.layers * _mean_tokens(workspace, sets)
        disk_bytes += results * int(_BYTES_PER_KEPT_SCORE * (TOP_OVERALL + TOP_IN_CELL * cells))
        return replace(timed, disk_bytes=disk_bytes, dense=dense)

    pace = _Pace(_earlier(workspace, settings, device), has_frozen_rows(model) if model else True, space)
    seconds = prompts * pace.seconds_each(settings)

    quick_seconds = None
    quick = replace(settings, rule=QUICK)
    if prompts and quick != settings and (model is None or suits_quick(model)):
        by_quick = _missing(workspace, sets, quick, dense)[0] * pace.seconds_each(quick)
        quick_seconds = by_quick if by_quick < seconds else None
    measured = bool(pace.earlier)
    return Estimate(prompts, seconds, measured, disk_bytes, free_bytes, dense, quick_seconds, known_space is not None)


def _estimate_by_token(
    workspace: Workspace,
    sets: Sequence[StoredSet],
    settings: Settings,
    device: str,
    most_prompts: int,
    cost: float | None = None,
) -> Estimate:
    """Estimates only the time of scoring by token, which grows with the prompts' length. `cost` is a job's."""
    earlier = _earlier(workspace, settings, device)
    earlier = ([run for run in earlier if run.settings == settings.text] or earlier)[:_RUNS_MEASURED]
    work = sum(
        run.computed * _mean_tokens(workspace, workspace.store.runs.sets(run)) * _nodes_by_token(Settings.of(run))
        for run in earlier
    )
    space = workspace.space_of(settings.model)
    guessed_pace = _guessed_seconds_per_node(space or BERT_BASE, settings) / _GUESSED_TOKENS
    pace = sum(run.seconds for run in earlier) / work if earlier else guessed_pace
    tokens = _mean_tokens(workspace, sets)
    prompts = min(most_prompts, sum(each.size for each in sets))
    seconds = prompts * tokens * (cost or _nodes_by_token(settings)) * pace
    free_bytes = shutil.disk_usage(workspace.store.folder).free
    return Estimate(prompts, seconds, bool(earlier), 0, free_bytes, True, shape_known=space is not None)


def estimate_job(workspace: Workspace, job: Job[Any], spec: Spec, settings: Settings, device: str) -> Estimate | None:
    """Estimates a job that declares a `cost`, and returns None for any other."""
    if not (job.cost and isinstance(spec, Sampling) and any(each.size for each in spec.sets)):
        return None
    sets = spec.subjects
    workspace.check_scorable(sets, settings)
    shape = workspace.shape_of(settings.model)
    work = Workload(settings, shape or BERT_SHAPE, _mean_tokens(workspace, sets), _nodes_by_token(settings))
    timed = _estimate_by_token(workspace, sets, settings, device, spec.limit, job.cost(spec, work))
    return replace(timed, memory_bytes=job.memory(spec, work)) if job.memory and shape else timed


def _guessed_seconds_per_node(space: Space, settings: Settings) -> float:
    """Scales BERT-base's time by the model's weights. A layer has about as many as the square of its width."""
    depth = space.layers / BERT_BASE.layers
    cost = depth * (space.width / BERT_BASE.width) ** 2
    if settings.method == "ig" or METHODS[settings.method].many_passes:
        cost *= depth  # Each layer has passes of its own, through all the later ones.
    return _GUESSED_SECONDS_PER_NODE * max(cost, _LEAST_RELATIVE_COST)


def _nodes_by_token(settings: Settings) -> float:
    if settings.method != "ig":
        return METHODS[settings.method].cost
    return _AUTO_NODES_BY_TOKEN if settings.rule in (AUTO, QUICK) else len(fixed_rule(settings.rule).nodes) + 0.5


def _mean_tokens(workspace: Workspace, sets: Sequence[StoredSet]) -> float:
    """Guesses the prompts' mean number of tokens from their length, since only a worker has the tokenizer."""
    return max(1, _mean_length(workspace, sets) / _BYTES_PER_TOKEN)


def _mean_length(workspace: Workspace, sets: Sequence[StoredSet]) -> float:
    total = sum(each.size * workspace.store.sets.mean_length(each) for each in sets)
    return total / max(1, sum(each.size for each in sets))


def _earlier(workspace: Workspace, settings: Settings, device: str) -> list[Run]:
    recent = workspace.store.runs.recent(_RUNS_CONSULTED)
    return [run for run in recent if _is_like(run, settings, device) and Settings.of(run).by_token == settings.by_token]


@dataclass(frozen=True)
class _Pace:
    earlier: Sequence[Run]
    has_frozen_rows: bool
    space: Space

    def seconds_each(self, settings: Settings) -> float:
        """Returns the seconds per prompt. It prefers runs with the same settings, since costs in nodes are rough."""
        runs = [run for run in self.earlier if run.settings == settings.text] or self.earlier
        nodes = sum(run.computed * self._nodes(Settings.of(run)) for run in runs)
        guess = _guessed_seconds_per_node(self.space, settings)
        seconds_per_node = sum(run.seconds for run in runs) / nodes if runs else guess
        return self._nodes(settings) * seconds_per_node

    def _nodes(self, settings: Settings) -> float:
        """Returns the cost of a prompt, in nodes of a rule. The residual's forward pass is half of one."""
        if settings.rule == QUICK and self.has_frozen_rows:
            return _QUICK_NODES
        if settings.rule in (AUTO, QUICK):  # auto is also the rule of every method without one
            return METHODS[settings.method].cost
        return len(fixed_rule(settings.rule).nodes) + 0.5


def _missing(workspace: Workspace, sets: Sequence[StoredSet], settings: Settings, dense: bool) -> tuple[int, int]:
    """Returns how many prompts are still to score, and how many results they make."""
    scope = workspace.scope(settings)
    missing = [workspace.store.results.count_missing(scope, each, dense) for each in dict.fromkeys(sets)]
    prompts = sum(items for items, _ in missing)
    foils = sum(foils for _, foils in missing)
    return prompts, foils if settings.contrasts else prompts + foils


def _is_like(run: Run, settings: Settings, device: str) -> bool:
    same_device = device in (run.device, run.environment.get("device"))
    here = run.environment.get("host") == socket.gethostname()
    return bool(run.rate) and not run.job and run.model == settings.model and same_device and here
