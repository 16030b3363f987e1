"""`lab.runs`: runs of every kind, from their start to their place in the history."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments.spec import Spec
from kattr.engine.export.report import Report
from kattr.engine.lab.arguments import checked_parameters, checks_types, is_dense
from kattr.engine.lab.core import LabCore
from kattr.engine.lab.feedback import warn
from kattr.engine.lab.methods import methods_of
from kattr.engine.lab.recipes import Recipe, recipe_of
from kattr.engine.lab.repeating import checked_repeat
from kattr.engine.lab.scripts import script_for
from kattr.engine.machine.device_names import IN_PROCESS
from kattr.engine.paper import reproduction
from kattr.engine.paper.reproduction import Plan, Reproduction
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.options import Field, Option
from kattr.engine.records.runs import Failure, Run, WorkerStopped
from kattr.engine.records.sets import StoredSet
from kattr.engine.workspace.comparing_runs import compare_runs
from kattr.engine.workspace.estimate import estimate
from kattr.engine.workspace.jobs import report_of, spec_of
from kattr.engine.workspace.run_files import ImportedRuns, export_runs, import_runs
from kattr.engine.workspace.run_groups import groups_of
from kattr.engine.workspace.series import estimate_series
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, as_text

RunName = int | Run
_NUMBER = Field("run", int, Option("Its number in the history."), None, is_required=True)


@checks_types
class LabRuns:
    def __init__(self, lab: LabCore) -> None:
        self._lab = lab
        self._workspace = lab.workspace
        self._runs = lab.store.runs

    def all(self, search: str = "") -> list[Run]:
        """The history, newest first."""
        return self._runs.recent(containing=search)

    def get(self, run: RunName) -> Run:
        """The run as it stands now."""
        return self._runs.get(_number(run))

    def wait(self, run: RunName) -> Run:
        """Raises if the run fails as a whole, and warns if some of its prompts do."""
        ended = self._lab.wait(self.get(run))
        if ended.state == "failed":
            raise KattrError(ended.error)
        for caution in self._workspace.cautions_on(ended):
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

    def recipe(self, run: RunName, *, strict: bool = True) -> Recipe:
        """The job, settings, choices and groups that make a run again. If `strict`, none may be `unknown`."""
        recipe = recipe_of(self._workspace, self.get(run))
        if strict:
            recipe.check_known()
        return recipe

    def again(self, run: RunName, /, **changes: Any) -> Run:
        """Queues a past run anew. `changes` are settings and its job's choices; None stands for a default."""
        lab = self._lab.identified()
        queued = checked_repeat(lab, self.get(run), changes).start()
        return LabRuns(lab).wait(queued) if queued.device == IN_PROCESS else queued

    def estimate_again(self, run: RunName, /, **changes: Any) -> Estimate | None:
        """Checks the changes as `again` does, and starts nothing. Some jobs have no estimate."""
        return checked_repeat(self._lab.identified(), self.get(run), changes).estimate()

    def script(self, run: RunName | Sequence[RunName]) -> str:
        """A shell script that repeats one run, or a list of them, in a fresh workspace."""
        return script_for(self._workspace, self._several(run))

    def methods(self, run: RunName) -> str:
        """A paragraph on how the run was made, for a paper."""
        return methods_of(self._workspace, self.get(run))

    def groups(self, run: RunName) -> tuple[NeuronGroup, ...]:
        """The saved groups that the run was given, or else that its report lists."""
        return groups_of(self._lab.store, self.get(run))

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
        return Report(
            "diff", ViewData(found.panels, found.panels[0].table(), caption, found.notes, headline=found.headline)
        )

    def name(self, run: RunName, name: str | None = None, notes: str | None = None) -> Run:
        """Sets a run's name or notes. Whichever is not given stays as it is."""
        run = self.get(run)
        name = as_text("name", run.name if name is None else name)
        return self._runs.annotate(run, name, as_text("note", run.notes if notes is None else notes))

    def export(self, run: RunName | Sequence[RunName], path: str | os.PathLike[str]) -> None:
        """Writes one run, or a list of them, as one file."""
        export_runs(self._lab.store, self._several(run), Path(path).expanduser())

    def import_file(self, path: str | os.PathLike[str]) -> Run:
        """Adds every run of the file, and gives the last."""
        return self.import_all(path)[-1]

    def sets(self, run: RunName) -> list[StoredSet]:
        """Returns the sets that the run froze. Each can stand wherever a set's name can."""
        return self._runs.sets(self.get(run))

    def remove(self, run: RunName) -> None:
        self._runs.remove(_number(run))

    def wait_or_warn(self, run: Run) -> Run:
        """Waits for one of several runs, and warns of its failure so that the others are still shown."""
        try:
            return self.wait(run)
        except WorkerStopped:
            raise
        except KattrError as error:
            warn(f"{run.model} failed: {error}")
            return self.get(run)

    def estimate_series(self, sets: Sequence[StoredSet], models: Sequence[str], keep: str | None = None) -> Estimate:
        return estimate_series(self._workspace, sets, models, self._lab.settings, self._lab.device, is_dense(keep))

    def import_all(self, path: str | os.PathLike[str]) -> list[Run]:
        imported = self.import_with_notes(path)
        for note in imported.notes:
            warn(note)
        return imported.runs

    def import_with_notes(self, path: str | os.PathLike[str]) -> ImportedRuns:
        """Adds the file's runs and groups, and leaves it to the caller to show the `notes`."""
        return import_runs(self._lab.store, Path(path).expanduser())

    def spec(self, run: Run) -> Spec:
        return spec_of(run)

    def estimate(self, sets: Sequence[StoredSet], keep: str | None = None) -> Estimate:
        return estimate(self._workspace, sets, self._lab.settings, self._lab.device, is_dense(keep))

    def start_item(self, item: Item, name: str = "") -> Run:
        """Scores one prompt that belongs to no set."""
        return self._workspace.submit_items([item], self._lab.settings, self._lab.device_for(), name)

    def start_reproduction(self, plan: Plan) -> Run:
        return reproduction.start(self._workspace, plan, self._lab.settings, self._lab.device_for())

    def end_reproduction(self, plan: Plan, run: Run) -> Reproduction:
        return reproduction.finish(self._workspace, plan, run)

    def _several(self, run: RunName | Sequence[RunName]) -> list[Run]:
        numbers = dict.fromkeys(map(_number, run if isinstance(run, Sequence) and not isinstance(run, str) else [run]))
        return [self.get(number) for number in numbers]

    def _requeue(self, run: RunName, requeue: Callable[[int], Run]) -> Run:
        """Queues a run again. One on the caller's own model is carried out at once, since no worker would take it."""
        run = self.get(run)
        if run.device != IN_PROCESS:
            return requeue(run.id)
        lab = self._lab.identified()
        lab.device_for(run.model)
        return LabRuns(lab).wait(requeue(run.id))


def _number(run: RunName) -> int:
    return run.id if isinstance(run, Run) else _NUMBER.read(run)
