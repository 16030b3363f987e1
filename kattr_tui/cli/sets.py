from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from kattr.engine.lab.sets import without_twins
from kattr.engine.records.sets import StoredSet
from kattr.prompts import fetching
from kattr.prompts.builtin.agreement import PAIRS_PER_ROUND, agreement_set
from kattr.prompts.display import counted
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import KINDS, make_set
from kattr.prompts.templates import from_templates
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.following import follow
from kattr_tui.cli.options import (
    Invocation,
    device_option,
    run_option,
    sets_of_run_option,
    settings_options,
    together,
    workspace_options,
)
from kattr_tui.cli.output import print_json, print_line, print_rows, say
from kattr_tui.editor import run_editor

detail_options: Any = together(
    click.option("--kind", type=click.Choice(KINDS, False)),
    click.option("--description", metavar="TEXT"),
    click.option("--tags", metavar="A,B"),
)
import_options: Any = together(
    click.option("--name", help="Name the set. If there are several, this prefixes their names."),
    click.option("--relation", multiple=True, metavar="NAME", help="Only these relations."),
    click.option("--language", multiple=True, metavar="CODE", help="Only these languages."),
    click.option("--count", default="", metavar="N", help="A seeded sample of N facts, with all their paraphrases."),
    click.option("--seed", default="0", metavar="N", show_default=True),
    click.option("--replace", is_flag=True, help="Replace sets that have the same names."),
)


@click.group()
def sets() -> None:
    """Manage prompt sets."""


@sets.command("list")
@click.option("--search", default="", metavar="WORDS", help="In a set's name, tags, kind or description.")
@run_option
@settings_options
@workspace_options
def list_sets(call: Invocation, search: str) -> None:
    """List the sets, and how much of each is scored."""
    stored = call.lab.sets
    scope = call.lab.scope(call.past_run)
    rows = [
        {"name": each.name, "kind": each.kind, "items": each.size, "scored": stored.count_scored(each, scope)}
        | ({"usable": stored.count_usable(each, scope)} if scope and scope.model.causal else {})
        | ({"tags": each.tags, "description": each.description} if call.json else {"tags": ", ".join(each.tags)})
        for each in stored.available(call.past_run)
        if each.matches(search)
    ]
    if call.json:
        print_json({"sets": rows})
    else:
        print_rows(rows, "No set matches." if search else "No sets. 'kattr sets import FILE' adds some.")


@sets.command()
@click.argument("name", shell_complete=complete_sets)
@sets_of_run_option
@workspace_options
def show(call: Invocation, name: str) -> None:
    """Print a set's prompts."""
    found = call.lab.sets.load(call.lab.sets.get(name, call.past_run))
    items = [item.given() for item in found.items]
    if call.json:
        print_json(vars(found) | {"items": items})
    else:
        print_line(f"{found.name} ({found.kind}, {counted(len(items), 'prompt')})  {found.description}")
        print_rows([{"row": row, **item} for row, item in enumerate(items, 1)])


@sets.command()
@click.argument("name")
@click.option("--pattern", multiple=True, metavar="TEXT", help="With [X] for the subject and [Y] for the answer.")
@click.option("--pair", multiple=True, metavar="'X | Y'", help="A subject and its answer.")
@click.option("--relation", default="", metavar="NAME")
@click.option("--language", default="", metavar="CODE")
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
@click.option("--seed", default=0, show_default=True)
@click.option("--rounds", type=click.IntRange(1, 1000), default=4, help=f"Of {PAIRS_PER_ROUND} pairs. Default: 4.")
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
    _print_sets(call, "Added", [call.lab.sets.copy(call.lab.sets.get(name, call.past_run), new_name)])


@sets.command()
@click.argument("name", shell_complete=complete_sets)
@click.argument("new_name", metavar="[NEW]", required=False)
@click.option("--seed", default=0, show_default=True)
@settings_options
@device_option
@workspace_options
def twins(call: Invocation, name: str, new_name: str | None, seed: int) -> None:
    """Copy a set of facts, with twins made by swapping their subjects."""
    lab = call.lab
    stored = lab.sets.get(name)
    new_name = lab.sets.name_for_twins(stored, new_name)
    made = lab.sets.end_twins(follow(lab, lab.sets.start_twins(stored, seed)), stored, new_name)
    if made.size < stored.size:
        say(without_twins(stored, made))
    _print_sets(call, "Added", [made])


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
    chosen = call.lab.sets.named(list(dict.fromkeys(names)), call.past_run)
    call.lab.sets.export(path, *chosen)
    _print_sets(call, "Exported", chosen)


@sets.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@import_options
@settings_options
@workspace_options
def import_sets(call: Invocation, path: Path, **options: Any) -> None:
    """Add the sets in a file, or in a public data set's folder."""
    _import(call, path, _selection(options), options)


@sets.command()
@click.argument("data_set", type=click.Choice(list(fetching.catalogue()), False), required=False)
@import_options
@workspace_options
def fetch(call: Invocation, data_set: str | None, **options: Any) -> None:
    """Download and import a public data set. With no name, list them."""
    public = fetching.catalogue()
    selection = _selection(options)
    if data_set:
        say(public[data_set].credit)
        _import(call, call.lab.sets.download(data_set, _say_progress), selection, options)
    elif call.json:
        print_json({"available": [{k: v for k, v in vars(each).items() if k != "files"} for each in public.values()]})
    else:
        print_rows([{"name": each.name, "licence": each.licence, "contents": each.title} for each in public.values()])


def _say_progress(done: int, total: int) -> None:
    if done % 20 == 0:
        say(f"Fetching file {done + 1} of {total}…")


def _selection(options: dict[str, Any]) -> Selection:
    return Selection.typed(
        ",".join(options["relation"]), ",".join(options["language"]), options["count"], options["seed"]
    )


def _import(call: Invocation, path: Path, selection: Selection, options: dict[str, Any]) -> None:
    imported = call.lab.sets.read(path, options["name"], selection)
    call.lab.sets.store(imported.sets, replace=options["replace"])
    for note in imported.notes:
        say(note)
    if call.json:
        counts = [{"name": each.name, "items": len(each.items), "facts": each.fact_count} for each in imported.sets]
        print_json({"sets": counts, "format": imported.format, "skipped": imported.skipped})
    else:
        for summary in imported.summaries():
            print_line(f"Added {summary}.")


def _print_sets(call: Invocation, verb: str, chosen: Sequence[StoredSet]) -> None:
    if call.json:
        print_json({"sets": [{"name": each.name, "items": each.size} for each in chosen]})
    else:
        for each in chosen:
            print_line(f"{verb} {each.name}: {counted(each.size, 'prompt')}.")


def _print_step(call: Invocation, verb: str, change: str) -> None:
    if call.json:
        print_json({"change": change})
    else:
        print_line(f"{verb} {change}.")
