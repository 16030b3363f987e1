"""pause, resume, cancel and retry, which differ only in the change that they make."""

from collections.abc import Callable

import click

from kattr.engine.lab.runs import LabRuns
from kattr.engine.records.runs import ACTIVE, UNFINISHED, Run
from kattr.prompts.errors import KattrError
from kattr_tui.cli.following import run_record
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line


def _verb(name: str, summary: str, change: Callable[[LabRuns, int], Run], states: tuple[str, ...]) -> click.Command:
    """Without a number, the verb applies to the one run that is in one of `states`."""

    @click.command(name, help=summary)
    @click.argument("run_id", metavar="[RUN]" if states else "RUN", type=int, required=not states)
    @workspace_options
    def command(call: Invocation, run_id: int | None) -> None:
        if run_id is None:
            fitting = [run.id for run in call.lab.runs.unfinished() if run.state in states]
            if len(fitting) != 1:
                choices = ", ".join(map(str, fitting))
                raise KattrError(f"Say which run to {name}: {choices}." if fitting else f"There is no run to {name}.")
            run_id = fitting[0]
        run = change(call.lab.runs, run_id)
        if call.json:
            print_json(run_record(call.lab, run))
        else:
            print_line(f"Run {run.id} {run.state} at {run.done:,} of {run.total:,}.")

    return command


pause = _verb("pause", "Hold a run after its current batch.", LabRuns.pause, ACTIVE)
resume = _verb("resume", "Continue a paused run.", LabRuns.resume, ("paused",))
cancel = _verb("cancel", "End a run. What it scored is kept.", LabRuns.cancel, UNFINISHED)
retry = _verb("retry", "Queue a run's failed and unreached prompts again.", LabRuns.retry, ())
