"""The part of a Lab that its `sets`, `runs`, `edits` and `groups` share: the workspace, the settings, and waiting."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from kattr.engine.lab.feedback import progress_bar, warn
from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, Scope, only_in_a_lab
from kattr.engine.records.runs import CHAT_HINT, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.engine.models.live import LiveModel

SetName = str | StoredSet
OnProgress = Callable[[Run], None]


class LabCore:
    def __init__(
        self, workspace: Workspace, settings: Settings, device: str, shows_progress: bool, held: tuple[Any, Any] | None
    ) -> None:
        self.workspace = workspace
        self.store = workspace.store
        self.settings = settings
        self.device = device
        self.shows_progress = shows_progress
        self.held = held  # the caller's own model and tokenizer
        self.live: LiveModel | None = None  # those, as they were when `identified` was called

    def with_settings(self, settings: Settings, device: str | None = None) -> Self:
        other = copy.copy(self)
        other.settings = settings
        other.device = device or self.device
        return other

    def identified(self) -> Self:
        """Returns a copy whose settings name the model in memory by its hash, which may change between calls."""
        if self.held is None or self.live:
            return self
        from kattr.engine.models.live import LiveModel  # needs torch

        live = LiveModel(*self.held)
        if self.device not in ("auto", live.device.type, str(live.device)):
            raise KattrError(
                f"The model is on {live.device}, and kattr will not move it to {self.device}. Do that first."
            )
        self.store.models.bind_name(live.original, "")
        is_edit = self.settings.model.startswith(EDIT_PREFIX)
        other = self.with_settings(self.settings if is_edit else replace(self.settings, model=live.name))
        other.live = live
        return other

    def scope(self, past: Run | None = None) -> Scope | None:
        """Returns the scope that holds the results of this Lab's settings, or those of a past run."""
        return self.workspace.scope_of(past) if past else self.workspace.scope(self.identified().settings)

    def device_for(self, model: str | None = None) -> str:
        """Returns the device for a model's runs. A model in memory, or an edit of one, stays in this process."""
        model = model or self.settings.model
        base = self.store.edits.get(model).base if model.startswith(EDIT_PREFIX) else model
        if not base.startswith(LIVE_PREFIX):
            return self.device
        if self.live is None:
            raise only_in_a_lab(base)
        if self.live.name != base:
            raise KattrError(f"That needs '{base}', and this Lab's model is now '{self.live.name}'.")
        return IN_PROCESS

    def follow(self, run: Run, on_progress: OnProgress) -> Run:
        """Waits until the run is no longer queued or running."""
        if not (run.active and run.device == IN_PROCESS and self.held):
            return self.workspace.wait(run, on_progress)
        from kattr.engine.worker.in_process import work_here  # needs torch

        if self.workspace.supervisor.is_served(run):
            return self.workspace.wait(run, on_progress)
        lab = self.identified()
        lab.device_for(run.model)
        assert lab.live
        return work_here(self.store, run, lab.live, on_progress)

    def wait(self, run: Run) -> Run:
        """Waits for the run to end, with a progress bar, and then gives any warnings."""
        with progress_bar(self.store, self.shows_progress and run.active) as show:
            run = self.follow(run, show)
        if trouble := run.environment.get("trouble"):
            warn(f"Run {run.id} used the CPU, because {trouble}")
        if CHAT_HINT in run.notices:
            warn(CHAT_HINT.replace("--chat", "chat=True"))
        return run


def check_done(run: Run) -> Run:
    """Returns the run if it is done, and otherwise raises with its error or its state."""
    if run.state != "done":
        stopped = "The worker was stopped before it had finished." if run.is_errand else f"Run {run.id} is {run.state}."
        raise KattrError(run.error or stopped)
    return run
