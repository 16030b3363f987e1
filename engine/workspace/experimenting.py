"""Queues experiments, and reads what they have found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.earlier_findings import cautions_on_earlier
from kattr.engine.experiments.experiment import Experiment, Order, Prepared
from kattr.engine.experiments.private_texts import check_has_texts
from kattr.engine.experiments.spec import Sampling, Spec
from kattr.engine.export.report import Report
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.models import Scope
from kattr.engine.records.runs import Request, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.estimate import estimate_by_token
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.store.store import Store


def start_experiment(
    workspace: Workspace,
    spec: Spec,
    sets: Sequence[StoredSet],
    settings: Settings,
    device: str,
    controls: Mapping[str, StoredSet] | None = None,
) -> Run:
    """An experiment that made the same choices stands for a new one, or goes on if it is unfinished."""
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
    store = workspace.store
    finished = store.runs.finished_like(request, scope) if scope else []
    earlier = next((run for run in finished if _has_sets_of(store, run, prepared)), None)
    if earlier and prepared.spec.still_stands(store, earlier):
        return earlier
    return _join_or_start(workspace, request, prepared, scope)


def _join_or_start(workspace: Workspace, request: Request, prepared: Prepared, scope: Scope | None) -> Run:
    store = workspace.store
    for run in store.runs.unfinished_like(request, scope):
        if not _has_sets_of(store, run, prepared):
            continue
        if run.active and workspace.supervisor.is_served(run):
            return run
        store.runs.move(run.id, run.origin, request.device)
        return workspace.resume(run.id)
    prepared.spec.check_repeatable(store)
    return workspace.start(request, prepared.subjects, None, prepared.controls)


def _has_sets_of(store: Store, run: Run, prepared: Prepared) -> bool:
    """The prompts are compared if the lists differ, since an edit freezes its own anew each time."""
    if not EXPERIMENTS[run.kind].scores:
        return True
    frozen = store.runs.sets_by_role(run)
    wanted = [*(("", each) for each in prepared.subjects), *prepared.controls.items()]
    if [(role, each.name, each.size) for role, each in frozen] != [
        (role, each.name, each.size) for role, each in wanted
    ]:
        return False
    pairs = zip(frozen, wanted, strict=True)
    return all(old == new or store.sets.load(old) == store.sets.load(new) for (_, old), (_, new) in pairs)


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
    check_has_texts(spec)
    scope = workspace.scope_of(run)
    if spec.DESCRIBES_MODEL and scope and workspace.has_changed(scope):
        raise KattrError(f"{run.model} may have changed since run {run.id}, which rests on its data. Start it afresh.")
    request = _request(EXPERIMENTS[run.kind], run.name, spec, settings, device)
    prepared = Prepared(run.name, spec, runs.subjects(run), runs.controls(run))
    return _join_or_start(workspace, request, prepared, workspace.scope(settings))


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
    if scope := workspace.scope_of(run):
        notes += cautions_on_earlier(run.kind, spec.version, scope.model)
    if run.state != "done":
        notes.insert(0, f"Run {run.id} is {run.state}, at step {run.done} of {run.total}.")
    return Report(
        run.kind,
        replace(data, notes=tuple(notes)),
        run.set_names,
        scope,
        spec.used_parameters,
        run.id,
        of_scores=shows_scores,
        picked=spec.picked,
    )


def _experiment_of(spec: Spec) -> Experiment[Any]:
    return next(each for each in EXPERIMENTS.values() if each.spec is type(spec))


def _request(experiment: Experiment[Any], name: str, spec: Spec, settings: Settings, device: str) -> Request:
    return Request(
        settings.model, settings.text, device, experiment.name, experiment.priority, spec.to_json(), name=name
    )
