from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from kattr.engine.experiments.errands import TWINS
from kattr.engine.records.sets import StoredSet
from kattr.prompts.builtin.agreement import PAIRS_PER_ROUND, agreement_set
from kattr.prompts.display import counted
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import KINDS, make_set
from kattr.prompts.parts import FIELDS
from kattr.prompts.templates import from_templates
from kattr_tui.cli.advice import adding_scoring_advice, offers_to_list
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.importing import fact_sample_options, fetch, import_sets
from kattr_tui.cli.jobs import errand_result, job_options
from kattr_tui.cli.options import (
    Invocation,
    run_option,
    sets_of_run_option,
    setting_options,
    together,
    workspace_options,
)
from kattr_tui.cli.output import print_json, print_line, print_listing, print_result, print_rows, say
from kattr_tui.editor import run_editor

detail_options: Any = together(
    click.option("--kind", type=click.Choice(KINDS, False), help="What its prompts test."),
    click.option("--description", metavar="TEXT", help="A line about the set."),
    click.option("--tags", metavar="A,B", help="Words to find it by, with commas between."),
)


@click.group()
def sets() -> None:
    """List, import, make and change sets of prompts."""


sets.add_command(import_sets)
sets.add_command(fetch)


@sets.command("list")
@click.option("--search", default="", metavar="WORDS", help="In a set's name, tags, kind or description.")
@run_option
@setting_options()
@workspace_options
def list_sets(call: Invocation, search: str) -> None:
    """List the sets, and how much of each is scored."""
    stored = call.lab.sets
    scope = call.lab.scope(call.unchanged_run)
    rows = [
        {"name": each.name, "kind": each.kind, "items": each.size, "scored": stored.count_scored(each, scope)}
        | ({"usable": stored.count_usable(each, scope)} if scope and scope.model.causal else {})
        | ({"tags": each.tags, "description": each.description} if call.json else {"tags": ", ".join(each.tags)})
        for each in stored.available(call.past_run)
        if each.matches(search)
    ]
    print_listing(
        call.json, "sets", rows, "No set matches." if search else "No sets. 'kattr sets import FILE' adds some."
    )


@sets.command()
@click.argument("name", shell_complete=complete_sets)
@sets_of_run_option
@workspace_options
def show(call: Invocation, name: str) -> None:
    """Print a set's prompts."""
    found = call.lab.sets.load(call.lab.sets.get(name, call.sets_run))
    items = [item.given() for item in found.items]
    if call.json:
        print_json(vars(found) | {"items": items})
    else:
        print_line(f"{found.name} ({found.kind}, {counted(len(items), 'prompt')})  {found.description}")
        print_rows([{"row": row, **item.cells()} for row, item in enumerate(found.items, 1)])


@sets.command()
@click.argument("name")
@click.option("--pattern", multiple=True, metavar="TEXT", help="With [X] for the subject and [Y] for the answer.")
@click.option("--pair", multiple=True, metavar="'X | Y'", help="A subject and its answer.")
@click.option("--relation", default="", metavar="NAME", help="The relation that the patterns express.")
@click.option("--language", default="", metavar="CODE", help="The patterns' language, such as en.")
@detail_options
@workspace_options
def new(
    call: Invocation, name: str, pattern: Sequence[str], pair: Sequence[str], relation: str, language: str, **given: Any
) -> None:
    """Make an empty set, or one of every pattern for every pair."""
    items = from_templates("\n".join(pattern), "\n".join(pair), relation, language) if pattern or pair else []
    made = make_set(name, items, given["kind"] or "", given["description"] or "", [given["tags"] or ""])
    _print_sets(call, "Added", [call.lab.sets.create(made)])


@sets.command()
@click.argument("name")
@click.option("--seed", default=0, metavar="N", help="For the choice of words. Default: 0.")
@click.option(
    "--rounds",
    type=click.IntRange(1, 1000),
    default=4,
    metavar="N",
    help=f"Rounds of {PAIRS_PER_ROUND} pairs. Default: 4.",
)
@workspace_options
def generate(call: Invocation, name: str, seed: int, rounds: int) -> None:
    """Make a set of meaningless subject-verb agreement pairs."""
    _print_sets(call, "Added", call.lab.sets.store([agreement_set(name, seed, rounds)]))


@sets.command()
@click.argument("set_name", metavar="NAME")
@click.option("--name", help="Rename the set.")
@detail_options
@workspace_options
def edit(call: Invocation, set_name: str, **given: Any) -> None:
    """Change a set's details or, with no options, open it in $EDITOR."""
    stored = call.lab.sets.get(set_name)
    if changes := {key: value for key, value in given.items() if value is not None}:
        details = vars(stored) | {"tags": ",".join(stored.tags)} | changes
        described = make_set(details["name"], [], details["kind"], details["description"], [details["tags"]])
        edited = call.lab.sets.describe(stored, described)
    else:
        draft = call.lab.sets.open_draft(stored)
        run_editor(draft)
        edited = call.lab.sets.apply_draft(stored, draft)
    _print_sets(call, "Unchanged" if edited == stored else "Saved", [edited])


@sets.command()
@click.argument("name", shell_complete=complete_sets)
@click.argument("new_name", metavar="NEW")
@sets_of_run_option
@workspace_options
def copy(call: Invocation, name: str, new_name: str) -> None:
    """Duplicate a set."""
    _print_sets(call, "Added", [call.lab.sets.copy(call.lab.sets.get(name, call.sets_run), new_name)])


@sets.command(help=TWINS.spec.__doc__)
@job_options(TWINS)
def twins(call: Invocation, **typed: Any) -> None:
    made = errand_result(call, TWINS, typed)
    if made.note:
        say(made.note)
    _print_sets(call, "Added", [call.lab.sets.get(made.name)])


@sets.command("filter")
@click.argument("name", shell_complete=complete_sets)
@click.argument("new_name", metavar="[NEW]", required=False)
@click.option(
    "--where", multiple=True, metavar="FIELD=VALUE", help=f"Or != or ~ (holds). FIELD is one of {', '.join(FIELDS)}."
)
@fact_sample_options
@setting_options()
@workspace_options
def filter_set(call: Invocation, name: str, new_name: str | None, where: Sequence[str], **sample: str) -> None:
    """Copy the prompts that meet conditions.

    A condition is such as known=yes or answer=these,those. known is from the stored scores. reply=right
    or wrong, and change=kept, lost, gained or missed, are from the set's latest evaluation with the model.
    """
    _keep_parts(call, name, new_name, where, Selection.typed(**sample), None)


@sets.command()
@click.argument("name", shell_complete=complete_sets)
@click.option("--by", required=True, metavar="FIELD", help=f"One of {', '.join(FIELDS)}.")
@setting_options()
@workspace_options
def split(call: Invocation, name: str, by: str) -> None:
    """Copy a set into one for each value of a field.

    known is from the stored scores, and reply and change are from the set's latest evaluation with the model.
    """
    _keep_parts(call, name, None, (), Selection(), by)


@sets.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_sets)
@workspace_options
def rm(call: Invocation, names: Sequence[str]) -> None:
    """Delete sets. 'kattr sets undo' brings them back."""
    doomed = call.lab.sets.named(names)
    call.lab.sets.remove(*doomed)
    _print_sets(call, "Deleted", doomed)


@sets.command()
@workspace_options
def undo(call: Invocation) -> None:
    """Undo the last change to the sets."""
    _print_step(call, "Undid", call.lab.sets.undo())


@sets.command()
@workspace_options
def redo(call: Invocation) -> None:
    """Redo the change that was last undone."""
    _print_step(call, "Redid", call.lab.sets.redo())


@sets.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_sets)
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path))
@sets_of_run_option
@workspace_options
def export(call: Invocation, names: Sequence[str], path: Path) -> None:
    """Write sets to a .toml, .csv, .tsv or .jsonl file."""
    chosen = call.lab.sets.named(list(dict.fromkeys(names)), call.sets_run)
    call.lab.sets.export(path, *chosen)
    _print_sets(call, "Exported", chosen)


def _keep_parts(
    call: Invocation, name: str, new_name: str | None, where: Sequence[str], selection: Selection, by: str | None
) -> None:
    stored = call.lab.sets.get(name)
    with adding_scoring_advice(call, [stored]):
        made = call.lab.sets.parts(stored, new_name, where, selection, by)
    say(*made.notes)
    if made.lacks_scores:
        say(*offers_to_list(call, stored))
    _print_sets(call, "Added", call.lab.sets.store(made.sets))


def _print_sets(call: Invocation, verb: str, chosen: Sequence[StoredSet]) -> None:
    if call.json:
        print_json({"sets": [{"name": each.name, "items": each.size} for each in chosen]})
    else:
        for each in chosen:
            print_line(f"{verb} {each.name}: {counted(each.size, 'prompt')}.")


def _print_step(call: Invocation, verb: str, change: str) -> None:
    print_result(call.json, {"change": change}, f"{verb} {change}.")
