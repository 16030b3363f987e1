"""`lab.runs`: runs of every kind, from their start to their place in the history."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments.experiment import UNRELATED
from kattr.engine.experiments.spec import Spec
from kattr.engine.export.report import Report
from kattr.engine.lab.arguments import checked_parameters, is_dense
from kattr.engine.lab.desk import Desk, OnProgress, SetName
from kattr.engine.lab.feedback import warn
from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.paper import reproduction
from kattr.engine.paper.reproduction import Plan, Reproduction
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Failure, Run, WorkerStopped
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.comparing_runs import compare_runs
from kattr.engine.workspace.errands import (
    device_holding,
    end_token_scores,
    end_trial,
    end_words,
    start_token_scores,
    start_trial,
    start_words,
)
from kattr.engine.workspace.estimate import estimate
from kattr.engine.workspace.experimenting import (
    estimate_experiment,
    repeat_experiment,
    report_of,
    spec_of,
    start_experiment,
)
from kattr.engine.workspace.run_files import export_runs, import_runs
from kattr.engine.workspace.series import estimate_series
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, as_text

RunName = int | Run


class LabRuns:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._workspace = desk.workspace
        self._runs = desk.store.runs

    def all(self, search: str = "") -> list[Run]:
        """The history, newest first."""
        return self._runs.recent(containing=search)

    def get(self, run: RunName) -> Run:
        """The run as it stands now."""
        return self._runs.get(_number(run))

    def wait(self, run: RunName) -> Run:
        """Raises if the run fails as a whole, and warns if some of its prompts do."""
        ended = self._desk.wait(self.get(run))
        if ended.state == "failed":
            raise KattrError(ended.error)
        for caution in self.cautions(ended):
            warn(caution)
        for first in self._runs.failures(ended, 1):
            warn(f"{first.set_name}, row {first.row}: {first.reason} ({ended.failed:,} of {ended.total:,} failed.)")
        return ended

    def pause(self, run: RunName) -> Run:
        return self._runs.pause(_number(run))

    def resume(self, run: RunName) -> Run:
        return self._requeue(run, self._workspace.resume)

    def cancel(self, run: RunName) -> Run:
        return self._runs.cancel(_number(run))

    def retry(self, run: RunName) -> Run:
        return self._requeue(run, self._workspace.retry)

    def again(self, run: RunName) -> Run:
        """Queues a past run's frozen prompts anew, with its settings."""
        run = self.get(run)
        desk = self._desk.now()
        device = desk.device_for(run.model)
        if run.job:
            queued = repeat_experiment(self._workspace, run, device)
        else:
            queued = self._workspace.submit(self._runs.sets(run), self.settings_to_repeat(run), device, run.dense)
        return LabRuns(desk).wait(queued) if device == IN_PROCESS else queued

    def failures(self, run: RunName, limit: int = -1) -> list[Failure]:
        return self._runs.failures(self.get(run), limit)

    def report(self, run: RunName) -> Report:
        """What an experiment has found so far."""
        return report_of(self._workspace, self.get(run))

    def diff(self, a: RunName, b: RunName, **parameters: Any) -> Report:
        """How two runs differ in their settings, layer profiles and neurons."""
        first = self.get(a)
        second = self.get(b)
        found = compare_runs(self._workspace, first, second, checked_parameters(parameters))
        caption = f"Run {first.id} against run {second.id}"
        return Report("diff", ViewData(found.panels, found.panels[0].table(), caption, found.notes))

    def name(self, run: RunName, name: str | None = None, notes: str | None = None) -> Run:
        """What is left out stays as it is."""
        run = self.get(run)
        name = as_text("name", run.name if name is None else name)
        return self._runs.annotate(run, name, as_text("note", run.notes if notes is None else notes))

    def export(self, run: RunName | Sequence[RunName], path: str | os.PathLike[str]) -> None:
        """Writes one run, or a list of them, as one file."""
        numbers = dict.fromkeys(map(_number, run if isinstance(run, Sequence) and not isinstance(run, str) else [run]))
        export_runs(self._desk.store, [self.get(number) for number in numbers], Path(path).expanduser())

    def import_file(self, path: str | os.PathLike[str]) -> Run:
        """Adds every run of the file, and gives the last."""
        return self.import_all(path)[-1]

    def sets(self, run: RunName) -> list[StoredSet]:
        """Those that it froze. Each can stand wherever a set's name can."""
        return self._runs.sets(self.get(run))

    def remove(self, run: RunName) -> None:
        self._runs.remove(_number(run))

    # The rest is for the app and the commands, and may change.

    def wait_or_warn(self, run: Run) -> Run:
        """For one of several, whose failure should not hide the others."""
        try:
            return self.wait(run)
        except WorkerStopped:
            raise
        except KattrError as error:
            warn(f"{run.model} failed: {error}")
            return self.get(run)

    def estimate_series(self, sets: Sequence[StoredSet], models: Sequence[str], keep: str | None = None) -> Estimate:
        return estimate_series(self._workspace, sets, models, self._desk.settings, self._desk.device, is_dense(keep))

    def current(self) -> list[Run]:
        return self._runs.current()

    def import_all(self, path: str | os.PathLike[str]) -> list[Run]:
        return import_runs(self._desk.store, Path(path).expanduser())

    def unfinished(self) -> list[Run]:
        return self._runs.unfinished()

    def follow(self, run: Run, on_progress: OnProgress) -> Run:
        return self._desk.follow(run, on_progress)

    def cautions(self, run: Run) -> tuple[str, ...]:
        return self._workspace.cautions_on(run)

    def spec(self, run: Run) -> Spec:
        return spec_of(run)

    def settings_to_repeat(self, run: Run) -> Settings:
        return self._workspace.settings_to_repeat(run)

    def remember_view(self, run: Run, view: dict[str, Any]) -> None:
        self._runs.remember_view(run.id, view)

    def estimate(self, sets: Sequence[StoredSet], keep: str | None = None) -> Estimate:
        return estimate(self._workspace, sets, self._desk.settings, self._desk.device, is_dense(keep))

    def start(
        self, spec: Spec, sets: Sequence[SetName], unrelated: SetName | None = None, **others: SetName | None
    ) -> Run:
        """Queues an experiment. `others` are its further sets, by role."""
        desk = self._desk.now()
        workspace = self._workspace
        by_role = {UNRELATED: unrelated, **others}
        controls = {role: workspace.set_named(name) for role, name in by_role.items() if name is not None}
        return start_experiment(workspace, spec, workspace.sets_named(sets), desk.settings, desk.place, controls)

    def estimate_experiment(self, spec: Spec, sets: Sequence[StoredSet]) -> Estimate | None:
        return estimate_experiment(self._workspace, spec, sets, self._desk.settings, self._desk.device)

    def carry_out(
        self, spec: Spec, sets: Sequence[SetName], unrelated: SetName | None = None, **others: SetName | None
    ) -> Report:
        """An experiment, from its start to its report."""
        desk = self._desk.now()
        return self.report(desk.complete(LabRuns(desk).start(spec, sets, unrelated, **others)))

    def start_item(self, item: Item, name: str = "") -> Run:
        """Scores one prompt that belongs to no set."""
        return self._workspace.submit_items([item], self._desk.settings, self._desk.place, name)

    def start_trial(self, prompt: str, target: str = "", foil: str = "") -> Run:
        return start_trial(self._workspace, prompt, target, foil, self._desk.settings, self._desk.place)

    def end_trial(self, run: Run) -> Trial:
        return end_trial(self._workspace, run)

    def start_token_scores(self, item: Item) -> Run:
        return start_token_scores(self._workspace, item, self._desk.settings, self._desk.place)

    def end_token_scores(self, run: Run) -> np.ndarray:
        return end_token_scores(self._workspace, run)

    def start_words(self, report: Report, insist: bool) -> Run | None:
        """Asks for the words that a report lacks. Unless told to `insist`, only if that loads no model."""
        wanted = report.data.words_wanted
        if not (wanted and report.scope):
            return None
        device = device_holding(self._workspace, report.scope)
        is_held = self._desk.live is not None and report.scope.model.name == self._desk.settings.model
        if insist or is_held:
            device = self._desk.device_for(report.scope.model.name)
        return start_words(self._workspace, wanted, report.scope, device) if device else None

    def end_words(self, run: Run, report: Report) -> None:
        assert report.scope
        end_words(self._workspace, run, report.scope)

    def start_reproduction(self, plan: Plan) -> Run:
        return reproduction.start(self._workspace, plan, self._desk.settings, self._desk.place)

    def end_reproduction(self, plan: Plan, run: Run) -> Reproduction:
        return reproduction.finish(self._workspace, plan, run)

    def _requeue(self, run: RunName, requeue: Callable[[int], Run]) -> Run:
        """No worker would take a run on the caller's own model, so that one is carried out at once."""
        run = self.get(run)
        if run.device != IN_PROCESS:
            return requeue(run.id)
        desk = self._desk.now()
        desk.device_for(run.model)
        return LabRuns(desk).wait(requeue(run.id))


def _number(run: RunName) -> int:
    return run.id if isinstance(run, Run) else int(run)
