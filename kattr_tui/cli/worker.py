import click

from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line


@click.group()
def worker() -> None:
    """Control the background worker."""


@worker.command()
@workspace_options
def stop(call: Invocation) -> None:
    """Stop the workers and free their memory. Unfinished runs keep their place."""
    stopped = call.lab.workspace.supervisor.stop()
    if call.json:
        print_json({"stopped": [{"pid": each.pid, "device": each.device} for each in stopped]})
        return
    for each in stopped:
        print_line(f"Stopped worker {each.pid} on {each.device}.")
    if not stopped:
        print_line("No worker was running.")
    if any(run.active for run in call.lab.store.runs.unfinished()):
        print_line("Unfinished runs continue at the next 'kattr wait', 'kattr run' or 'kattr'.")
