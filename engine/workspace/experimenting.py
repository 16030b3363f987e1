"""Queues experiments, and reads what they have found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.experiment import Experiment, Order
from kattr.engine.experiments.spec import Sampling, Spec
from kattr.engine.export.report import Report
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Priority, Request, Run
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
    if not experiment.at_once:
        workspace.check_scorable(sets, settings)
    if scope:
        scope.model.space.check(spec.picked)
    prepared = experiment.prepared(spec, Order(sets, workspace.store, scope, settings, controls or {}))
    request = _request(experiment, prepared.name, prepared.spec, settings, device)
    # The spec of one that looks at stored scores holds all that its sets would say.
    frozen = [] if experiment.at_once else [*prepared.subjects, *prepared.controls.values()]
    earlier = scope and workspace.store.runs.repeat(request, frozen, scope)
    if earlier and not experiment.at_once and workspace.store.runs.controls(earlier) != prepared.controls:
        earlier = None  # the same sets, in other roles
    return earlier or workspace.start(request, prepared.subjects, None, prepared.controls)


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
    spec = spec_of(run)
    settings = workspace.settings_to_repeat(run)
    spec.check_repeatable(workspace.store)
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
    notes = [*workspace.cautions_on(run), *data.notes]
    if run.state != "done":
        notes.insert(0, f"Run {run.id} is {run.state}, at step {run.done} of {run.total}.")
    used = type(spec).choices_in(spec.parameters) | {"known_only": spec.parameters.known_only}
    return Report(run.kind, replace(data, notes=tuple(notes)), run.set_names, workspace.scope_of(run), used, run.id)


def _experiment_of(spec: Spec) -> Experiment[Any]:
    return next(each for each in EXPERIMENTS.values() if each.spec is type(spec))


def _request(experiment: Experiment[Any], name: str, spec: Spec, settings: Settings, device: str) -> Request:
    priority = Priority.AT_ONCE if experiment.at_once else Priority.EXPERIMENT
    return Request(settings.model, settings.text, device, experiment.name, priority, spec.to_json(), name=name)
