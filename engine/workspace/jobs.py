"""Queues jobs, and reads what experiments have found."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kattr.engine.analysis.headlines import qualified
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.earlier_findings import cautions_on_earlier
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.private_texts import check_has_texts
from kattr.engine.experiments.spec import Spec
from kattr.engine.export.report import Report
from kattr.engine.records.models import Scope
from kattr.engine.records.options import Sets, Texts
from kattr.engine.records.runs import Request, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

# The labels of a run's inputs, beside the names of fields. The mark tells no inputs from none that were kept.
READ = "(read)"
_MARK = "(kept)"


def context_for(
    workspace: Workspace, settings: Settings, sets_of: Run | None = None, around: Sequence[StoredSet] | None = None
) -> Context:
    """Returns what a job is prepared with. `around` stands in for the workspace's sets."""
    model = workspace.model_named(settings.model, settings.chat)
    available = partial(workspace.available_sets, sets_of)
    store = workspace.store
    context = Context(
        store, settings, workspace.scope(settings), model, workspace.continues(settings), available, store.sets.all
    )
    return context if around is None else replace(context, available=lambda: around, around=lambda: around)


def start_job(workspace: Workspace, job: Job[Any], spec: Spec, context: Context, device: str) -> Run:
    """Queues a job. An experiment with the same choices is returned if it is finished, and resumed if not."""
    store = workspace.store
    settings = context.settings
    scope = context.scope
    if job.scores:
        workspace.check_scorable(spec.subjects, settings)
    if context.model:
        context.model.space.check(spec.picked)
    prepared = job.prepared(spec, context)
    request = _request(job, prepared, settings, device)
    if not job.in_history:
        return workspace.start(request, prepared.subjects, None, prepared.controls, in_history=False)
    finished = store.runs.finished_like(request, scope) if scope else []
    earlier = next((run for run in finished if has_sets_of(store, run, prepared)), None)
    if earlier and prepared.spec.still_stands(store, earlier):
        run = earlier
    else:
        run = _join_or_start(workspace, request, prepared, scope)
    store.runs.keep_inputs(run, _inputs(prepared))
    return run


def _inputs(prepared: Prepared) -> list[tuple[str, StoredSet]]:
    """Returns the sets that a job was prepared from, if its run would not tell them otherwise."""
    spec = prepared.spec
    if not (spec.derived_from or spec.DESCRIBES_MODEL):
        return []
    several = [name for name in spec.derived_from if spec.fields()[name].type in (Sets, Texts)]
    named = [(name, each) for name in several for each in getattr(spec, name) if isinstance(each, StoredSet)]
    return [(_MARK, prepared.subjects[0]), *named, *((READ, each) for each in prepared.read)]


def _join_or_start(workspace: Workspace, request: Request, prepared: Prepared, scope: Scope | None) -> Run:
    store = workspace.store
    for run in store.runs.unfinished_like(request, scope):
        if not has_sets_of(store, run, prepared):
            continue
        if run.active and workspace.supervisor.is_served(run):
            return run
        store.runs.move(run.id, run.origin, request.device)
        return workspace.resume(run.id)
    prepared.spec.check_repeatable(store)
    return workspace.start(request, prepared.subjects, None, prepared.controls)


def has_sets_of(store: Store, run: Run, prepared: Prepared) -> bool:
    """Returns whether the run has the same prompts. Their list ids may differ, since each edit freezes new lists."""
    if not EXPERIMENTS[run.kind].scores:
        return True
    frozen = store.runs.sets_by_role(run)
    wanted = [*(("", each) for each in prepared.subjects), *prepared.controls.items()]
    had, needs = ([(role, each.name, each.size) for role, each in sets] for sets in (frozen, wanted))
    if had != needs:
        return False
    pairs = zip(frozen, wanted, strict=True)
    return all(old == new or store.sets.load(old) == store.sets.load(new) for (_, old), (_, new) in pairs)


def repeat_experiment(workspace: Workspace, run: Run, device: str) -> Run:
    runs = workspace.store.runs
    spec = spec_of(run).renewed()
    settings = workspace.settings_to_repeat(run)
    check_has_texts(spec)
    scope = workspace.scope_of(run)
    if spec.DESCRIBES_MODEL and scope and workspace.has_changed(scope):
        raise KattrError(f"{run.model} may have changed since run {run.id}, which rests on its data. Start it afresh.")
    prepared = Prepared(run.name, spec, runs.subjects(run), runs.controls(run))
    request = _request(EXPERIMENTS[run.kind], prepared, settings, device)
    repeated = _join_or_start(workspace, request, prepared, workspace.scope(settings))
    runs.keep_inputs(repeated, runs.inputs(run))
    return repeated


def spec_of(run: Run) -> Spec:
    if run.kind not in EXPERIMENTS:
        raise KattrError(f"Run {run.id} scored prompts, so it has views and no report.")
    return EXPERIMENTS[run.kind].spec_from(run.job)


def report_of(workspace: Workspace, run: Run) -> Report:
    """Returns the report of what an experiment has found so far."""
    spec = spec_of(run)
    job = EXPERIMENTS[run.kind]
    data = job.report_from(run.job, workspace.store.findings.of(run))
    notes = [*workspace.cautions_on(run), *data.notes]
    if scope := workspace.scope_of(run):
        notes += cautions_on_earlier(run.kind, spec.version, scope.model)
    if run.state != "done":
        notes.insert(0, f"Run {run.id} is {run.state}, at step {run.done} of {run.total}.")
        data = qualified(data, "Unfinished")
    return Report(
        run.kind,
        replace(data, notes=tuple(notes)),
        run.set_names,
        scope,
        spec.used_parameters,
        run.id,
        of_scores=job.shows_scores,
        picked=spec.picked,
    )


def _request(job: Job[Any], prepared: Prepared, settings: Settings, device: str) -> Request:
    return Request(
        settings.model, settings.text, device, job.name, job.priority, prepared.spec.to_json(), name=prepared.name
    )
