import click

from kattr_tui.cli.following import run_record
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_rows


@click.command()
@workspace_options
def history(call: Invocation) -> None:
    """List past runs, newest first."""
    records = [run_record(call.workspace, run) for run in call.workspace.store.runs.recent()]
    if call.json:
        print_json({"runs": records})
    else:
        print_rows([{key: r[key] for key in ("run", "created", "state", "total")} for r in records], "No runs yet.")
