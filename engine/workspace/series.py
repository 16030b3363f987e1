"""Queues, estimates and reports on the same sets under several models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.wording import listed
from kattr.engine.export.report import Report
from kattr.engine.models.folder import is_folder, series_of
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Request, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.approximation import is_approximate
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings, checked_model
from kattr.engine.views.view import View
from kattr.engine.workspace.estimate import estimate
from kattr.engine.workspace.model_families import families_of, in_training_order, training_step
from kattr.engine.workspace.reader import Reader
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.names import labels_for

MOST_MODELS = 200
_RUNS_CONSULTED = 1000


def expanded(names: Sequence[str]) -> list[str]:
    """Returns the checked names, with each trainer's folder replaced by its checkpoints."""
    resolved = map(checked_model, names)
    models = [each for name in resolved for each in (series_of(name) if is_folder(name) else [name])]
    if not 0 < len(models) <= MOST_MODELS:
        raise KattrError(f"That is {len(models):,} models; give from 1 to {MOST_MODELS}.")
    return [*dict.fromkeys(models)]


def submit_series(
    workspace: Workspace,
    sets: Sequence[StoredSet],
    names: Sequence[str],
    settings: Settings,
    device: str,
    dense: bool | None,
) -> list[Run]:
    """Queues a run for each model, in order. A worker takes them in turn, and holds one model at a time."""
    workspace.check_scorable(sets, replace(settings, model=DEFAULT_MODEL))
    models = expanded(names)
    runs = []
    for name, label in zip(models, labels_for(models), strict=True):
        try:
            run = workspace.submit(sets, replace(settings, model=name), device, dense)
        except KattrError:  # The model is at fault, so only its run fails, and shows the reason.
            run = workspace.start(Request(name, settings.text, device, dense=dense), sets)
        runs.append(workspace.store.runs.annotate(run, run.name or f"{label}: {run.title}", run.notes))
    return runs


def estimate_series(
    workspace: Workspace,
    sets: Sequence[StoredSet],
    names: Sequence[str],
    settings: Settings,
    device: str,
    dense: bool | None,
) -> Estimate:
    each = [estimate(workspace, sets, replace(settings, model=name), device, dense) for name in expanded(names)]
    totals: dict[str, Any] = {
        name: sum(getattr(own, name) for own in each) for name in ("prompts", "seconds", "disk_bytes")
    }
    flags: dict[str, Any] = {
        name: all(getattr(own, name) for own in each) for name in ("measured", "dense", "shape_known")
    }
    return replace(each[0], **totals, **flags, quick_seconds=None)


def series_report(
    workspace: Workspace, view: View, sets: Sequence[StoredSet], settings: Settings, parameters: Parameters
) -> Report:
    assert view.across_models
    if parameters.models:
        names = expanded(parameters.models)
        scopes = [workspace.scope(replace(settings, model=name)) for name in names]
    else:
        scored = scopes_with_scores(workspace, sets, settings)
        names, scopes = [*scored], [*scored.values()]
    if not names:
        raise NotScored([workspace.reader.scored_set(each, None) for each in sets])
    data = view.across_models(
        model_scores_of(workspace, names, scopes, [sets] * len(names), workspace.reader), parameters
    )
    cautions = dict.fromkeys(caution for scope in scopes for caution in workspace.cautions(scope, sets))
    changed = [name for name, scope in zip(names, scopes, strict=True) if scope and workspace.has_changed(scope)]
    stale = [f"These may have changed since they were scored: {listed(changed)}."] if changed else []
    data = replace(data, notes=(*stale, *cautions, *data.notes))
    used = {name: getattr(parameters, name) for name in (*view.uses, "known_only")} | {"models": tuple(names)}
    scope = max(filter(None, scopes), key=is_approximate)
    return Report(view.name, data, tuple(each.name for each in sets), scope, used, of_one_model=False)


def model_scores_of(
    workspace: Workspace,
    names: Sequence[str],
    scopes: Sequence[Scope | None],
    sets: Sequence[Sequence[StoredSet]],
    reader: Reader,
) -> list[ModelScores]:
    models = [scope.model if scope else None for scope in scopes]
    described = zip(names, labels_for(names), families_of(workspace.store, models), scopes, sets, strict=True)
    return [
        ModelScores(name, label, training_step(name), family, tuple(reader.scored_set(s, scope) for s in own))
        for name, label, family, scope, own in described
    ]


def scopes_with_scores(workspace: Workspace, sets: Sequence[StoredSet], settings: Settings) -> dict[str, Scope]:
    """Returns the latest scope of each model that has scored these sets, by name and in training order."""
    runs = [run for run in workspace.store.runs.recent(_RUNS_CONSULTED) if run.settings == settings.text and run.scope]
    latest = {run.model: run for run in reversed(runs)}
    scopes = [*{run.scope: workspace.scope_of(run) for run in latest.values()}.values()]
    count = workspace.store.results.count_scored
    scored = {scope.model.name: scope for scope in scopes if scope and any(count(scope, each) for each in sets)}
    return {name: scored[name] for name in in_training_order([*scored][-MOST_MODELS:])}
