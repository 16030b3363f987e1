"""Trying a prompt: one forward pass in the worker, ahead of any long run."""

import json
from dataclasses import dataclass, replace

from kattr.engine.settings import Settings, checked_device
from kattr.engine.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.items import make_item, make_set
from kattr.store.inputs import ModelInput
from kattr.store.results import Guess, Prediction
from kattr.store.run import Priority, Request, Run


@dataclass(frozen=True)
class Trial:
    predictions: tuple[Prediction, ...]
    guesses: tuple[Guess, ...]  # for the target and the foil, as far as they were given
    shown: ModelInput

    def to_json(self) -> str:
        predictions = [vars(each) for each in self.predictions]
        return json.dumps([predictions, [each.record() for each in self.guesses], self.shown.columns()])


def start_trial(workspace: Workspace, prompt: str, target: str, foil: str, settings: Settings, device: str) -> Run:
    """With no target, the trial gives predictions alone."""
    store, item = (
        workspace.store,
        make_item({"prompt": prompt, "target": target.strip() or "?", "foil": foil}, workspace.continues(settings)),
    )
    request = Request(settings.model, settings.spec, checked_device(device), "prediction", Priority.AT_ONCE)
    frozen = store.sets.freeze(make_set("(trial)", [item if target.strip() else replace(item, target="", foil="")]))
    return workspace.start(request, [frozen], None)


def end_trial(workspace: Workspace, run: Run) -> Trial:
    """Takes a finished trial's answer, and leaves no trace of it."""
    run = workspace.store.runs.get(run.id)
    reasons = [each.reason for each in workspace.store.runs.failures(run)]
    workspace.store.runs.remove(run.id)
    if not run.output:
        raise KattrError(run.error or " ".join(reasons) or "The trial was stopped.")
    predictions, guesses, shown = json.loads(run.output)
    return Trial(
        tuple(Prediction(**each) for each in predictions),
        tuple(map(Guess.from_record, guesses)),
        ModelInput.from_columns(*shown),
    )
