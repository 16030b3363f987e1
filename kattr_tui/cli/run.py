import click

from kattr_tui.cli.following import exit_for, follow, print_outcome, run_record
from kattr_tui.cli.options import Invocation, device_option, settings_options, workspace_options
from kattr_tui.cli.output import print_json, print_line


@click.command()
@click.argument("names", metavar="SET...", nargs=-1, required=True)
@click.option("--detach", is_flag=True, help="Queue the run and return at once.")
@settings_options
@device_option
@workspace_options
def run(call: Invocation, names: tuple[str, ...], detach: bool) -> None:
    """Score prompt sets in the background worker."""
    workspace = call.workspace
    submitted = workspace.submit(workspace.sets_named(names), call.settings, call.device)
    latest = submitted if detach else follow(workspace, submitted)
    if call.json:
        print_json(run_record(workspace, latest))
    elif latest.active:
        print_line(f"Run {latest.id} queued. 'kattr wait {latest.id}' follows it.")
    elif latest.state != "failed":
        print_outcome(latest)
    if not detach:
        exit_for(workspace, [latest])
