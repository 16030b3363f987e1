import click

from kattr_tui.cli.following import exit_for, follow, print_outcome, run_record
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, say


@click.command()
@click.argument("run_id", metavar="[RUN]", type=int, required=False)
@workspace_options
def wait(call: Invocation, run_id: int | None) -> None:
    """Wait for a run, or for all, restarting the worker if needed."""
    runs = call.lab.store.runs
    awaited = [run for run in runs.unfinished() if run.active] if run_id is None else [runs.get(run_id)]
    ended = [follow(call.lab, run) for run in awaited]
    if call.json:
        records = [run_record(call.lab, run) for run in ended]
        print_json({"runs": records} | (records[0] if run_id is not None else {}))
    else:
        for run in ended:
            print_outcome(run)
    if not ended:
        say("No run is queued or running.")
    exit_for(call.lab, ended)
