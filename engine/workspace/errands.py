"""Errands: small jobs with one output, such as trying a prompt or saving an edit. Each goes ahead of long runs."""

from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from kattr.engine.machine.device_names import RAY_PREFIX
from kattr.engine.models.folder import check_vacant
from kattr.engine.records.edits import Edit
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Priority, Request, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.items import STAND_IN, Item, make_item
from kattr.prompts.twins import MOST_TWINNED, Twin, twinned


class Trying(Struct, frozen=True):
    prompt: str
    answers: tuple[str, ...]  # the target and the foil, as far as they were given


class Saving(Struct, frozen=True):
    folder: str


class Twinning(Struct, frozen=True):
    list_id: int
    seed: int


def start_trial(workspace: Workspace, prompt: str, target: str, foil: str, settings: Settings, device: str) -> Run:
    """With no target, the trial gives predictions alone."""
    has_target = bool(target.strip())
    if foil.strip() and not has_target:
        raise KattrError("A foil needs a target to be set beside.")
    values = {"prompt": prompt, "target": target if has_target else STAND_IN, "foil": foil}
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


def start_token_scores(workspace: Workspace, item: Item, settings: Settings, device: str) -> Run:
    """Every score of every token, which the cache does not keep."""
    job = msgspec.json.encode(item).decode()
    return workspace.start(Request(settings.model, settings.text, device, "token scores", Priority.AT_ONCE, job))


def end_token_scores(workspace: Workspace, run: Run) -> np.ndarray:
    """[layers, tokens, width]. They are too many for the database, so the worker leaves them in a file."""
    path = Path(_output(workspace, run, "The worker was stopped before it had scored the prompt."))
    try:
        return np.load(path)
    finally:
        path.unlink(missing_ok=True)


def start_twinning(workspace: Workspace, stored: StoredSet, seed: int, settings: Settings, device: str) -> Run:
    """A twin must have as many tokens as its prompt, so it is chosen for one model's tokenizer."""
    if stored.size > MOST_TWINNED:
        raise KattrError(f"'{stored.name}' has {stored.size:,} prompts; twins are made for at most {MOST_TWINNED:,}.")
    if not workspace.has_any([stored], "subject"):
        raise KattrError(f"Twins are made by swapping subjects, and no prompt of '{stored.name}' names its subject.")
    job = msgspec.json.encode(Twinning(stored.list_id, seed)).decode()
    return workspace.start(Request(settings.model, settings.text, device, "twins", Priority.AT_ONCE, job))


def end_twinning(workspace: Workspace, run: Run, stored: StoredSet) -> list[Item]:
    output = _output(workspace, run, "The worker was stopped before it had made the twins.")
    items = twinned(workspace.store.sets.items(stored), msgspec.json.decode(output, type=list[Twin | None]))
    if not items:
        raise KattrError(
            f"No twin could be made. A twin takes the subject of another fact in '{stored.name}' that has the same "
            "relation (or with none, the same wording) and language, another answer, and a subject of as many tokens."
        )
    return items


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
