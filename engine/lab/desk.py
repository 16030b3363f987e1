"""What all parts of a Lab share: a workspace, the choices to compute with, and the way to wait for a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from kattr.engine.lab.feedback import progress_bar, warn
from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, Scope, only_in_a_lab
from kattr.engine.records.runs import CHAT_HINT, Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.store.store import Store

if TYPE_CHECKING:
    from kattr.engine.models.live import LiveModel

SetName = str | StoredSet
OnProgress = Callable[[Run], None]


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    settings: Settings
    device: str
    shows_progress: bool = False
    held: tuple[Any, Any] | None = None  # the caller's own model and tokenizer
    live: "LiveModel | None" = None  # those as they were at `now`

    @property
    def store(self) -> Store:
        return self.workspace.store

    @property
    def scope(self) -> Scope | None:
        return self.workspace.scope(self.settings)

    def now(self) -> "Desk":
        """For one call. A model in memory may have changed since the last, so it is identified afresh."""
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
        settings = self.settings if is_edit else replace(self.settings, model=live.name)
        return replace(self, settings=settings, live=live)

    def device_for(self, model: str) -> str:
        """Work on the caller's own model, or on an edit of it, stays in this process."""
        base = self.store.edits.get(model).base if model.startswith(EDIT_PREFIX) else model
        if not base.startswith(LIVE_PREFIX):
            return self.device
        if self.live is None:
            raise only_in_a_lab(base)
        if self.live.name != base:
            raise KattrError(f"That needs '{base}', and this Lab's model is now '{self.live.name}'.")
        return IN_PROCESS

    @property
    def place(self) -> str:
        """The device for work under the desk's own settings."""
        return self.device_for(self.settings.model)

    def follow(self, run: Run, on_progress: OnProgress) -> Run:
        """Until the run is no longer queued or running."""
        if not (run.active and run.device == IN_PROCESS and self.held):
            return self.workspace.wait(run, on_progress)
        from kattr.engine.worker.in_process import work_here  # needs torch

        if self.workspace.supervisor.is_served(run):
            return self.workspace.wait(run, on_progress)
        desk = self.now()
        desk.device_for(run.model)
        assert desk.live
        return work_here(self.store, run, desk.live, on_progress)

    def wait(self, run: Run) -> Run:
        """As `follow`, with a progress bar and warnings."""
        with progress_bar(self.store, self.shows_progress and run.active) as show:
            run = self.follow(run, show)
        if trouble := run.environment.get("trouble"):
            warn(f"Run {run.id} used the CPU, because {trouble}")
        if CHAT_HINT in run.notices:
            warn(CHAT_HINT.replace("--chat", "chat=True"))
        return run

    def complete(self, run: Run) -> Run:
        """As `wait`, for a caller who has no use for a run that did not reach its end."""
        run = self.wait(run)
        if run.state != "done":
            raise KattrError(run.error or f"Run {run.id} was {run.state}.")
        return run
