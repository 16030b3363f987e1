"""The commands for named groups of neurons."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from kattr.engine.lab.choices import read_neurons
from kattr.engine.lab.group_files import neurons_in_file
from kattr.engine.records.neuron_groups import MOST_IN_GROUP, NeuronGroup
from kattr.engine.records.space import Neuron
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation, device_option, selection_options, setting_options, workspace_options
from kattr_tui.cli.output import print_json, print_listing, print_result, print_rows, say
from kattr_tui.cli.view import adding_scoring_advice


@click.group(invoke_without_command=True)
@workspace_options
def groups(call: Invocation) -> None:
    """List, save and export named groups of neurons."""
    if click.get_current_context().invoked_subcommand is None:
        rows = [_record(each) for each in call.lab.groups.all()]
        print_listing(call.json, "groups", rows, "No groups yet. 'kattr groups save' makes one.")


@groups.command()
@click.argument("name")
@click.option("--neuron", "picked", multiple=True, metavar="LAYER:INDEX", help="These, or another group's.")
@click.option("--set", "set_name", metavar="SET", shell_complete=complete_sets, help="A scored set's neurons.")
@click.option("--report", type=int, metavar="RUN", help="Those that an experiment's report lists.")
@click.option("--only", metavar="GROUP", help="Of a selection's report, just this group of texts'.")
@click.option("--file", type=click.Path(path_type=Path), help="Those in a CSV with the columns layer and index.")
@click.option("--notes", default="", metavar="TEXT", help="Notes to keep with the group.")
@click.option("--replace", is_flag=True, help="Replace a group of that name.")
@selection_options
@setting_options()
@device_option
@workspace_options
def save(call: Invocation, name: str, notes: str, replace: bool, only: str | None, **sources: Any) -> None:
    """Save some neurons under a name."""
    if sum(each not in (None, ()) for each in sources.values()) != 1 or (only and sources["report"] is None):
        raise click.UsageError("Give one of --neuron, --set, --file and --report; --only goes with the last.")
    lab = call.lab
    if sources["report"] is not None:
        report = lab.runs.report(sources["report"])
        lists = [each.table() for each in report.panels if each.table().neuron(0)]
        if not (lists and report.scope):
            raise KattrError(f"The report of run {sources['report']} lists no neurons.")
        if only is not None and only not in (known := dict.fromkeys(lists[0].columns.get("group", ()))):
            raise KattrError(f"The report has no group of texts '{only}'. It has: {', '.join(known) or 'none'}.")
        group = lab.groups.keep(name, report.scope.model, lists[0].neurons(only), notes, replace)
    else:
        neurons = _neurons(call, sources["picked"], sources["set_name"], sources["file"])
        group = lab.groups.save(name, neurons, notes=notes, replace=replace)
    _conclude(call, group, "Saved")


@groups.command()
@click.argument("name")
@workspace_options
def show(call: Invocation, name: str) -> None:
    """List a group's neurons."""
    group = call.lab.groups.get(name)
    rows = [{"layer": layer, "index": index} for layer, index in group.neurons]
    if call.json:
        return print_json(_record(group) | {"neurons": rows})
    say(f"Of {group.model.name}. {group.notes}".strip())
    print_rows(rows)


@groups.command()
@click.argument("name")
@click.argument("notes")
@workspace_options
def note(call: Invocation, name: str, notes: str) -> None:
    """Replace a group's notes."""
    _conclude(call, call.lab.groups.note(name, notes), "Noted")


@groups.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@workspace_options
def export(call: Invocation, name: str, file: Path) -> None:
    """Write a .csv, or a .npy mask of layers by neurons."""
    call.lab.groups.export(name, file)
    print_result(call.json, {"path": str(file)}, f"Wrote {file}")


@groups.command("rm")
@click.argument("name")
@workspace_options
def remove(call: Invocation, name: str) -> None:
    """Delete a group."""
    _conclude(call, call.lab.groups.remove(name), "Deleted")


def _neurons(call: Invocation, picked: Sequence[str], set_name: str | None, file: Path | None) -> Sequence[Neuron]:
    if file:
        return neurons_in_file(file)
    if set_name is None:
        return read_neurons(call.lab, picked, MOST_IN_GROUP)
    with adding_scoring_advice(call):
        found = call.lab.neuron_list(call.lab.sets.get(set_name), call.lab.scope(), call.parameters)
    for each in found.notes:
        say(each)
    if found.missing:
        say(f"{counted(found.missing, 'prompt')} had no scores to choose neurons by.")
    return found.rows.neurons()


def _record(group: NeuronGroup) -> dict[str, Any]:
    return {"name": group.name, "size": len(group.neurons), "model": group.model.name, "notes": group.notes}


def _conclude(call: Invocation, group: NeuronGroup, verb: str) -> None:
    line = f"{verb} {group.name}: {counted(len(group.neurons), 'neuron')} of {group.model.name}."
    print_result(call.json, _record(group), line)
