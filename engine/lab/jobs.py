"""Starts a job from a user's choices, whether they come from Python, a command or a form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.experiments.spec import Spec
from kattr.engine.lab.choices import named_choices, read_choice
from kattr.engine.lab.core import LabCore, check_done
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.options import check_names
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.workspace.estimate import estimate_job
from kattr.engine.workspace.jobs import context_for, report_of, start_job

R = TypeVar("R")


@dataclass(frozen=True)
class Handle(Generic[R]):
    """A job that has been queued. An experiment's result is its report."""

    lab: LabCore
    job: Job[Any]
    run: Run

    def wait(self) -> R:
        self.lab.wait(self.run)
        return self.result()

    def result(self) -> R:
        """Returns the result of a job that has ended. An errand's run is then removed."""
        store = self.lab.store
        run = store.runs.get(self.run.id)
        if self.job.in_history:
            return cast(R, report_of(self.lab.workspace, check_done(run)))
        records = store.findings.of(run)
        store.runs.remove(run.id)
        return self.job.report_from(check_done(run).job, records)

    def __repr__(self) -> str:
        return f"<Handle of {self.run!r}>"


@dataclass(frozen=True)
class CheckedJob:
    """A job whose choices have been read and checked."""

    lab: LabCore  # with the settings that the job runs under
    job: Job[Any]
    spec: Spec
    sets_of: Run | None

    def start(self, around: Sequence[StoredSet] | None = None) -> Handle[Any]:
        """Queues the job. `around` stands in for the workspace's sets, for a job that reads those."""
        lab = self.lab
        device = lab.device_for()
        context = context_for(lab.workspace, lab.settings, self.sets_of, around)
        run = start_job(lab.workspace, self.job, self.spec, context, device)
        return Handle(lab, self.job, run)

    def estimate(self) -> Estimate | None:
        return estimate_job(self.lab.workspace, self.job, self.spec, self.lab.settings, self.lab.device)


def checked_job(
    lab: LabCore,
    job: Job[Any],
    arguments: Sequence[Any] = (),
    choices: Mapping[str, Any] | None = None,
    sets_of: Run | None = None,
    parameters: Parameters | None = None,
) -> CheckedJob:
    """Reads and checks a job's choices, which may include settings. Sets are looked up in `sets_of`, if given."""
    given = named_choices(job, arguments, choices or {})
    changed = {name: given.pop(name) for name in job.settings if name in given}
    fields = job.spec.fields()
    lab = lab.identified()
    spec = job.spec.of({name: read_choice(lab, fields[name], given[name], sets_of) for name in given}, parameters)
    settings = job.settings_for(lab.settings, changed, lab.workspace.has_any(spec.subjects, "twin"))
    return CheckedJob(lab.with_settings(settings), job, spec, sets_of)


def run_job(lab: LabCore, job: Job[Any], /, *arguments: Any, **choices: Any) -> Any:
    """Starts a job, waits for it, and returns its result."""
    return checked_job(lab, job, arguments, choices).start().wait()


def experiment_named(name: str) -> Job[Any]:
    by_verb = {job.verb: job for job in EXPERIMENTS.values()}
    check_names([name], [*by_verb], "experiment")
    return by_verb[name]
