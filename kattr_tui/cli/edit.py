from collections.abc import Sequence

import click

from kattr.engine.experiments.errands import SAVE
from kattr.engine.records.edits import Edit
from kattr_tui.cli.completion import complete_edits
from kattr_tui.cli.jobs import errand_result, experiment_commands
from kattr_tui.cli.options import Invocation, device_option, workspace_options
from kattr_tui.cli.output import print_listing, print_result, say

name_argument = click.argument("name", metavar="EDIT", shell_complete=complete_edits)


@click.group(invoke_without_command=True)
@workspace_options
def edit(call: Invocation) -> None:
    """Update a fact, erase a relation, or test many updates.

    An edit is a named overlay. Any command then takes the edited model as --model edit:NAME.
    """
    if not click.get_current_context().invoked_subcommand:
        _print_edits(call, call.lab.edits.all())


@edit.command("list")
@workspace_options
def list_edits(call: Invocation) -> None:
    """List the edits."""
    _print_edits(call, call.lab.edits.all())


for command in experiment_commands("edit").values():
    edit.add_command(command)


@edit.command(help=SAVE.summary)
@name_argument
@click.argument("folder")
@device_option
@workspace_options
def save(call: Invocation, name: str, folder: str) -> None:
    call.given["model"] = call.default_lab.store.edits.get(name).model_name
    saved = errand_result(call, SAVE, {"folder": folder})
    print_result(call.json, {"edit": name, "path": str(saved)}, f"Wrote {saved}")


@edit.command()
@name_argument
@workspace_options
def undo(call: Invocation, name: str) -> None:
    """Drop an edit. Its report and its runs stay in the history."""
    dropped = call.lab.edits.undo(name)
    again = f" 'kattr history again {dropped.run}' makes it again." if dropped.run else ""
    say(f"Dropped {dropped.name}; {dropped.base} was never changed.{again}")
    if call.json:
        _print_edits(call, [dropped])


def _print_edits(call: Invocation, edits: Sequence[Edit]) -> None:
    rows = [
        {"name": e.name, "model": e.model_name, "base": e.base, "neurons": len(e.overlay.changed), "run": e.run}
        | {"description": e.description}
        for e in edits
    ]
    print_listing(call.json, "edits", rows, "No edits. 'kattr edit update' and 'kattr edit erase' make them.")
