"""The commands `sets import` and `sets fetch`."""

from pathlib import Path
from typing import Any

import click

from kattr.prompts import fetching
from kattr.prompts.asking import CHOICES, LETTERS, QUESTION
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.selection import Selection
from kattr_tui.cli.options import Invocation, setting_options, together, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_rows, say

fact_sample_options: Any = together(
    click.option("--count", default="", metavar="N", help="A seeded sample of N facts, with all their paraphrases."),
    click.option("--seed", default="0", metavar="N", help="For that sample. Default: 0."),
    click.option("--patterns", default="", metavar="N", help="At most N prompts for a fact in a language: its first."),
)
import_options: Any = together(
    click.option("--name", help="Name the set. If there are several, this prefixes their names."),
    click.option("--relation", multiple=True, metavar="NAME", help="Only these relations."),
    click.option("--language", multiple=True, metavar="CODE", help="Only these languages."),
    fact_sample_options,
    click.option("--replace", is_flag=True, help="Replace sets that have the same names."),
)


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--column", multiple=True, metavar="FIELD=COLUMN", help="Where a field is, as in prompt=sentence.")
@click.option(
    "--template",
    default="",
    metavar="TEXT",
    help=f"How to ask each {QUESTION}. With {CHOICES}, letters are the answers; 'letters' stands for '{LETTERS}'.",
)
@click.option(
    "--examples", default="", metavar="N|FILE", help="Solved examples before each prompt: its own, or a file's."
)
@import_options
@setting_options("model")
@workspace_options
def import_sets(call: Invocation, path: Path, **options: Any) -> None:
    """Add the sets in a file, or in a public data set's folder."""
    _import(call, path, _selection(options), options)


@click.command()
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
        ",".join(options["relation"]),
        ",".join(options["language"]),
        options["count"],
        options["seed"],
        options["patterns"],
    )


def _import(call: Invocation, path: Path, selection: Selection, options: dict[str, Any]) -> None:
    layout = (Columns.typed(options.get("column", ())), options.get("template", ""), options.get("examples", ""))
    imported = call.lab.sets.read(path, options["name"], selection, *layout)
    call.lab.sets.store(imported.sets, replace=options["replace"])
    for note in imported.notes:
        say(note)
    if call.json:
        counts = [{"name": each.name, "items": len(each.items), "facts": each.fact_count} for each in imported.sets]
        print_json({"sets": counts, "format": imported.format, "skipped": imported.skipped, "notes": imported.notes})
    else:
        for summary in imported.summaries():
            print_line(f"Added {summary}.")
