from collections.abc import Sequence
from pathlib import Path

import click

from kattr.prompts.builtin.agreement import PAIRS_PER_ROUND, agreement_set
from kattr.prompts.display import counted
from kattr.prompts.formats import read_sets
from kattr.store.sets import StoredSet
from kattr_tui.cli.options import Invocation, settings_options, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say


@click.group()
def sets() -> None:
    """Manage prompt sets."""


@sets.command("list")
@settings_options
@workspace_options
def list_sets(call: Invocation) -> None:
    """List the sets, and how much of each is scored."""
    store, scope = call.workspace.store, call.workspace.scope(call.settings)
    rows = [
        {"name": each.name, "kind": each.kind, "items": each.size, "scored": store.results.count_scored(scope, each)}
        | ({"tags": each.tags, "description": each.description} if call.json else {"tags": ", ".join(each.tags)})
        for each in store.sets.all()
    ]
    if call.json:
        print_json({"sets": rows})
    else:
        print_rows(rows, "No sets. 'kattr sets import FILE' adds some.")


@sets.command()
@click.argument("name")
@workspace_options
def show(call: Invocation, name: str) -> None:
    """Print a set's prompts."""
    found = call.workspace.store.sets.load(call.workspace.set_named(name))
    items = [item.given() for item in found.items]
    if call.json:
        print_json(vars(found) | {"items": items})
    else:
        print_line(f"{found.name} ({found.kind}, {counted(len(items), 'prompt')})  {found.description}")
        print_rows([{"row": row, **item} for row, item in enumerate(items, 1)])


@sets.command()
@click.argument("name")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--rounds", type=click.IntRange(1, 1000), default=4, show_default=True, help=f"Of {PAIRS_PER_ROUND} pairs."
)
@workspace_options
def generate(call: Invocation, name: str, seed: int, rounds: int) -> None:
    """Make a set of meaningless subject-verb agreement pairs."""
    print_added(call, call.workspace.store.sets.add([agreement_set(name, seed, rounds)]))


@sets.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--name", help="Name the set. If the file holds several, this prefixes their names.")
@click.option("--replace", is_flag=True, help="Replace sets that have the same names.")
@workspace_options
def import_sets(call: Invocation, path: Path, name: str | None, replace: bool) -> None:
    """Add the sets in a file."""
    imported = read_sets(path, name)
    added = call.workspace.store.sets.add(imported.sets, replace=replace)
    if imported.ignored_fields:
        say(f"Ignored fields that kattr does not use: {', '.join(imported.ignored_fields)}")
    print_added(call, added)


def print_added(call: Invocation, added: Sequence[StoredSet]) -> None:
    if call.json:
        print_json({"sets": [{"name": each.name, "items": each.size} for each in added]})
    else:
        for each in added:
            print_line(f"Added {each.name}: {counted(each.size, 'prompt')}.")
