from collections.abc import Sequence
from pathlib import Path

import click

from kattr.engine.experiments.editing.spec import Erasure, Update
from kattr.engine.records.edits import Edit
from kattr_tui.cli.completion import complete_edits, complete_sets
from kattr_tui.cli.following import follow
from kattr_tui.cli.options import Invocation, device_option, selection_options, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say
from kattr_tui.cli.reports import (
    report_options,
    run_experiment,
    sample_options,
    spec_for,
    unrelated_option,
)

name_argument = click.argument("name", metavar="EDIT", shell_complete=complete_edits)


@click.group(invoke_without_command=True)
@workspace_options
def edit(call: Invocation) -> None:
    """Update a fact or erase a relation, as a named overlay on the model.

    Any command then takes the edited model as --model edit:NAME.
    """
    if not click.get_current_context().invoked_subcommand:
        _print_edits(call, call.lab.edits.all())


@edit.command("list")
@workspace_options
def list_edits(call: Invocation) -> None:
    """List the edits."""
    _print_edits(call, call.lab.edits.all())


@edit.command()
@name_argument
@click.argument("set_name", metavar="SET", shell_complete=complete_sets)
@click.option("--to", "answer", required=True, metavar="WORD", help="The fact's new answer.")
@click.option("--fact", default="", metavar="SUBJECT", help="Which fact, if the set has several.")
@unrelated_option
@sample_options
@selection_options
@report_options
def update(call: Invocation, name: str, set_name: str, answer: str, fact: str) -> None:
    """Give a fact a new answer."""
    run_experiment(call, spec_for(call, Update, edit=name, answer=answer, fact=fact), [set_name])


@edit.command()
@name_argument
@click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
@unrelated_option
@sample_options
@selection_options
@report_options
def erase(call: Invocation, name: str, names: tuple[str, ...]) -> None:
    """Zero the 20 neurons that a relation's facts use most."""
    run_experiment(call, spec_for(call, Erasure, edit=name), names)


@edit.command()
@name_argument
@click.argument("folder", type=click.Path(path_type=Path))
@device_option
@workspace_options
def save(call: Invocation, name: str, folder: Path) -> None:
    """Write the edited model as a Hugging Face folder."""
    edits = call.lab.edits
    saved = edits.end_saving(follow(call.lab, edits.start_saving(name, folder)))
    if call.json:
        print_json({"edit": name, "path": str(saved)})
    else:
        print_line(f"Wrote {saved}")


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
        {"name": e.name, "model": e.model_name, "base": e.base, "neurons": len(e.overlay.neurons), "run": e.run}
        | {"description": e.description}
        for e in edits
    ]
    if call.json:
        print_json({"edits": rows})
    else:
        print_rows(rows, "No edits. 'kattr edit update' and 'kattr edit erase' make them.")
