"""The commands for named groups of neurons."""

from pathlib import Path
from typing import Any

import click

from kattr.engine.experiments.errands import SAVE_SCALED
from kattr.engine.lab.choices import read_neurons
from kattr.engine.lab.group_files import neurons_in_file
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import MOST_IN_GROUP, NeuronGroup
from kattr.engine.records.space import Neuron
from kattr.engine.views import VIEWS
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.cli.advice import adding_scoring_advice, offers_to_list
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.jobs import errand_result
from kattr_tui.cli.options import Invocation, device_option, selection_options, setting_options, workspace_options
from kattr_tui.cli.output import print_json, print_listing, print_result, print_rows, say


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
@click.option(
    "--top",
    type=click.IntRange(1, MOST_IN_GROUP),
    metavar="N",
    help="Only the first N: of a set by mean score, as the overview lists them; of a report in its own order.",
)
@click.option("--notes", default="", metavar="TEXT", help="Notes to keep with the group.")
@click.option("--replace", is_flag=True, help="Replace a group of that name.")
@selection_options
@setting_options()
@device_option
@workspace_options
def save(
    call: Invocation, name: str, notes: str, replace: bool, only: str | None, top: int | None, **sources: Any
) -> None:
    """Save some neurons under a name."""
    if sum(each not in (None, ()) for each in sources.values()) != 1 or (only and sources["report"] is None):
        raise click.UsageError("Give one of --neuron, --set, --file and --report; --only goes with the last.")
    if top and (sources["picked"] or sources["file"]):
        raise click.UsageError("--top goes with --set or --report, whose neurons are ranked.")
    lab = call.lab
    if sources["report"] is not None:
        model, neurons = _neurons_of_report(call, sources["report"], only, top)
        group = lab.groups.keep(name, model, neurons, notes, replace)
    elif sources["set_name"] is not None:
        group = lab.groups.save(name, _neurons_of_set(call, sources["set_name"], top), notes=notes, replace=replace)
    elif sources["file"]:
        group = lab.groups.save(name, neurons_in_file(sources["file"]), notes=notes, replace=replace)
    else:
        group = lab.groups.save(name, read_neurons(lab, sources["picked"], MOST_IN_GROUP), notes=notes, replace=replace)
    _conclude(call, group, "Saved")
    if top and len(group.neurons) < top:
        remedy = "" if sources["set_name"] is None else " A lower --t or --p selects more."
        say(f"That is all of them, and fewer than {top:,}.{remedy}")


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
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--scale", metavar="X", help="Write the group's model as a folder, with these neurons scaled; 0 zeroes them."
)
@device_option
@workspace_options
def export(call: Invocation, name: str, file: Path, scale: str | None) -> None:
    """Write a .csv, a .npy mask, or the model with the group scaled."""
    if scale is None:
        call.lab.groups.export(name, file)
    else:
        call.given.setdefault("model", call.default_lab.groups.get(name).model.name)
        errand_result(call, SAVE_SCALED, {"folder": str(file), "neurons": name, "scale": scale})
    print_result(call.json, {"path": str(file)}, f"Wrote {file}")


@groups.command("rm")
@click.argument("name")
@workspace_options
def remove(call: Invocation, name: str) -> None:
    """Delete a group."""
    _conclude(call, call.lab.groups.remove(name), "Deleted")


def _neurons_of_set(call: Invocation, name: str, top: int | None) -> list[Neuron]:
    lab = call.lab
    stored = lab.sets.get(name)
    with adding_scoring_advice(call, [stored]):
        if top:  # the overview itself ranks them, so that they are the ones that the user saw there
            found = lab.draw(VIEWS["overview"], [stored], lab.scope(), call.parameters).data
        else:
            found = lab.neuron_list(stored, lab.scope(), call.parameters)
    say(*found.notes)
    if found.missing:
        say(f"{counted(found.missing, 'prompt')} had no scores to choose neurons by.", *offers_to_list(call, stored))
    return found.rows.neurons()[:top]


def _neurons_of_report(call: Invocation, run: int, only: str | None, top: int | None) -> tuple[Model, list[Neuron]]:
    report = call.lab.runs.report(run)
    lists = [each.table() for each in report.panels if each.table().neuron(0)]
    if not (lists and report.scope):
        raise KattrError(f"The report of run {run} lists no neurons.")
    known = dict.fromkeys(lists[0].columns.get("group", ()))
    if only is not None and only not in known:
        raise KattrError(f"The report has no group of texts '{only}'. It has: {', '.join(known) or 'none'}.")
    if top and only is None and len(known) > 1:
        raise KattrError(f"The report ranks each group of texts apart. Give --only with one of {', '.join(known)}.")
    # A circuit lists a neuron once for each of its tokens.
    distinct = list(dict.fromkeys(lists[0].neurons(only)))
    return report.scope.model, distinct[:top]


def _record(group: NeuronGroup) -> dict[str, Any]:
    return {"name": group.name, "size": len(group.neurons), "model": group.model.name, "notes": group.notes}


def _conclude(call: Invocation, group: NeuronGroup, verb: str) -> None:
    line = f"{verb} {group.name}: {counted(len(group.neurons), 'neuron')} of {group.model.name}."
    print_result(call.json, _record(group), line)
