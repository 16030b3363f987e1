"""Errands: trying a prompt, reading neurons' words and saving an edit. Each goes ahead of long runs."""

from pathlib import Path

import msgspec
from msgspec import Struct

from kattr.engine.machine.device_names import RAY_PREFIX
from kattr.engine.models.folder import check_vacant
from kattr.engine.records.edits import Edit
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Priority, Request, Run
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.items import make_item


class Trying(Struct, frozen=True):
    prompt: str
    answers: tuple[str, ...]  # the target and the foil, as far as they were given


class Saving(Struct, frozen=True):
    folder: str


def start_trial(workspace: Workspace, prompt: str, target: str, foil: str, settings: Settings, device: str) -> Run:
    """With no target, the trial gives predictions alone."""
    has_target = bool(target.strip())
    if foil.strip() and not has_target:
        raise KattrError("A foil needs a target to be set beside.")
    values = {"prompt": prompt, "target": target if has_target else "?", "foil": foil}
    item = make_item(values, workspace.continues(settings))
    answers = tuple(filter(None, (item.target, item.foil))) if has_target else ()
    job = msgspec.json.encode(Trying(item.prompt, answers)).decode()
    return workspace.start(Request(settings.model, settings.text, device, "prediction", Priority.AT_ONCE, job))


def end_trial(workspace: Workspace, run: Run) -> Trial:
    return msgspec.json.decode(_output(workspace, run, "The trial was stopped."), type=Trial)


def start_words(workspace: Workspace, wanted: WordsWanted, scope: Scope, device: str) -> Run:
    settings = Settings.from_text(scope.model.name, scope.settings)
    job = msgspec.json.encode(wanted).decode()
    return workspace.start(Request(settings.model, settings.text, device, "words", Priority.AT_ONCE, job))


def end_words(workspace: Workspace, run: Run, scope: Scope) -> None:
    if _output(workspace, run, "The worker was stopped before it had read the words.") != scope.model.identity:
        raise KattrError(f"{scope.model.name} has changed since it gave these scores, so its words are not theirs.")


def device_holding(workspace: Workspace, scope: Scope) -> str | None:
    """Where a running worker has the model loaded, as far as the runs tell. Asking it then costs no loading."""
    runs = workspace.store.runs
    latest = [run for run in runs.current() if run.environment][:1]
    workers = workspace.store.workers.living()
    if any(run.active and run.model != scope.model.name for run in runs.unfinished()):
        return None
    for run in latest:
        is_here = run.origin == workspace.supervisor.origin and not run.device.startswith(RAY_PREFIX)
        if is_here and run.model == scope.model.name and any(worker.takes(run) for worker in workers):
            return run.device
    return None


def start_saving(workspace: Workspace, edit: Edit, folder: Path, device: str) -> Run:
    folder = folder.expanduser().resolve()
    check_vacant(folder)
    job = msgspec.json.encode(Saving(str(folder))).decode()
    return workspace.start(Request(edit.model_name, Settings().text, device, "saving", Priority.SHORT_RUN, job))


def end_saving(workspace: Workspace, run: Run) -> Path:
    return Path(_output(workspace, run, "The worker was stopped before it had saved the model."))


def _output(workspace: Workspace, run: Run, when_stopped: str) -> str:
    run = workspace.store.runs.get(run.id)
    workspace.store.runs.remove(run.id)
    if not run.output:
        raise KattrError(run.error or when_stopped)
    return run.output
