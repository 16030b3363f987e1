"""Queues experiments, and reads what they have found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.experiment import Experiment, Order
from kattr.engine.experiments.spec import Sampling, Spec
from kattr.engine.export.report import Report
from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Request, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.estimate import estimate_by_token
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError


def start_experiment(
    workspace: Workspace,
    spec: Spec,
    sets: Sequence[StoredSet],
    settings: Settings,
    device: str,
    controls: Mapping[str, StoredSet] | None = None,
) -> Run:
    """A finished experiment that made the same choices stands for a new one."""
    experiment = _experiment_of(spec)
    sets = list(dict.fromkeys(sets))
    settings = experiment.adapt(settings, workspace.has_any(sets, "twin"))
    scope = workspace.scope(settings)
    model = workspace.model_named(settings.model, settings.chat)
    if experiment.scores:
        workspace.check_scorable(sets, settings)
    if model:
        model.space.check(spec.picked)
    prepared = experiment.prepared(spec, Order(sets, workspace.store, scope, settings, controls or {}, model))
    request = _request(experiment, prepared.name, prepared.spec, settings, device)
    if not experiment.scores and (cut_off := _unfinished(workspace, request)):
        return cut_off if cut_off.active else workspace.resume(cut_off.id)
    frozen = [*prepared.subjects, *prepared.controls.values()] if experiment.scores else []
    earlier = scope and workspace.store.runs.repeat(request, frozen, scope)
    if earlier and experiment.scores and workspace.store.runs.controls(earlier) != prepared.controls:
        earlier = None  # the same sets, in other roles
    if earlier and prepared.spec.still_stands(workspace.store, earlier):
        return earlier
    return workspace.start(request, prepared.subjects, None, prepared.controls)


def _unfinished(workspace: Workspace, request: Request) -> Run | None:
    wanted = (request.kind, request.job, request.model, request.settings, request.device)
    runs = workspace.store.runs.unfinished()
    alike = (run for run in runs if (run.kind, run.job, run.model, run.settings, run.device) == wanted)
    return next((run for run in alike if run.device != IN_PROCESS), None)


def estimate_experiment(
    workspace: Workspace, spec: Spec, sets: Sequence[StoredSet], settings: Settings, device: str
) -> Estimate | None:
    """For one whose time grows quickly with its prompts' length."""
    experiment = _experiment_of(spec)
    if not (experiment.cost and isinstance(spec, Sampling) and any(each.size for each in sets)):
        return None
    settings = experiment.adapt(settings, workspace.has_any(sets, "twin"))
    workspace.check_scorable(sets, settings)
    return estimate_by_token(workspace, sets, settings, device, spec.limit, partial(experiment.cost, spec))


def repeat_experiment(workspace: Workspace, run: Run, device: str) -> Run:
    runs = workspace.store.runs
    spec = spec_of(run).renewed()
    settings = workspace.settings_to_repeat(run)
    spec.check_repeatable(workspace.store)
    scope = workspace.scope_of(run)
    if spec.DESCRIBES_MODEL and scope and workspace.has_changed(scope):
        raise KattrError(f"{run.model} may have changed since run {run.id}, which rests on its data. Start it afresh.")
    request = _request(EXPERIMENTS[run.kind], run.name, spec, settings, device)
    return workspace.start(request, runs.subjects(run), None, runs.controls(run))


def spec_of(run: Run) -> Spec:
    if run.kind not in EXPERIMENTS:
        raise KattrError(f"Run {run.id} scored prompts, so it has views and no report.")
    return EXPERIMENTS[run.kind].spec_from(run.job)


def report_of(workspace: Workspace, run: Run) -> Report:
    """What an experiment has found so far."""
    spec = spec_of(run)
    data = EXPERIMENTS[run.kind].report_from(run.job, workspace.store.findings.of(run))
    shows_scores = EXPERIMENTS[run.kind].shows_scores
    notes = [*workspace.cautions_on(run), *data.notes]
    if run.state != "done":
        notes.insert(0, f"Run {run.id} is {run.state}, at step {run.done} of {run.total}.")
    used = type(spec).choices_in(spec.parameters) | {"known_only": spec.parameters.known_only}
    return Report(
        run.kind,
        replace(data, notes=tuple(notes)),
        run.set_names,
        workspace.scope_of(run),
        used,
        run.id,
        of_scores=shows_scores,
    )


def _experiment_of(spec: Spec) -> Experiment[Any]:
    return next(each for each in EXPERIMENTS.values() if each.spec is type(spec))


def _request(experiment: Experiment[Any], name: str, spec: Spec, settings: Settings, device: str) -> Request:
    return Request(
        settings.model, settings.text, device, experiment.name, experiment.priority, spec.to_json(), name=name
    )
