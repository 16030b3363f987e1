"""The commands pause, resume, cancel and retry, which differ only in the change that they make."""

from collections.abc import Callable

import click

from kattr.engine.lab.runs import LabRuns
from kattr.engine.records.runs import ACTIVE, UNFINISHED, Run
from kattr.prompts.errors import KattrError
from kattr_tui.cli.following import run_record
from kattr_tui.cli.options import Invocation, together, workspace_options
from kattr_tui.cli.output import print_json, print_line


def _verb(name: str, summary: str, change: Callable[[LabRuns, int], Run], states: tuple[str, ...]) -> click.Command:
    """Builds one command. Without a run's number, it applies to the only run that is in one of `states`."""

    @click.command(name, help=summary)
    @click.argument("run_id", metavar="[RUN]" if states else "RUN", type=int, required=not states)
    @(click.option("--all", "every", is_flag=True, help="Every run that this fits.") if states else together())
    @workspace_options
    def command(call: Invocation, run_id: int | None, every: bool = False) -> None:
        if every and run_id is not None:
            raise click.UsageError("Give a run or --all, not both.")
        chosen = (
            [run_id] if run_id is not None else [r.id for r in call.lab.store.runs.unfinished() if r.state in states]
        )
        if not chosen:
            raise KattrError(f"There is no run to {name}.")
        if len(chosen) > 1 and not every:
            raise KattrError(f"Say which run to {name}: {', '.join(map(str, chosen))}. Or give --all.")
        runs = [change(call.lab.runs, each) for each in chosen]
        if call.json:
            records = [run_record(call.lab, run) for run in runs]
            print_json({"runs": records} if every else records[0])
        else:
            for run in runs:
                print_line(f"Run {run.id} {run.state} at {run.done:,} of {run.total:,}.")

    return command


pause = _verb("pause", "Hold a run after its current batch.", LabRuns.pause, ACTIVE)
resume = _verb("resume", "Continue a paused run.", LabRuns.resume, ("paused",))
cancel = _verb("cancel", "End a run. What it scored is kept.", LabRuns.cancel, UNFINISHED)
retry = _verb("retry", "Queue a run's failed and unreached prompts again.", LabRuns.retry, ())
