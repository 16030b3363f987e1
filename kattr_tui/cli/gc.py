import click

from kattr.prompts.display import size_text
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import can_ask, print_json, print_line, say


@click.command()
@click.option("--yes", is_flag=True, help="Remove without asking.")
@click.option("--runs-only", is_flag=True, help="Keep only the scores that runs use, not those of today's sets.")
@workspace_options
def gc(call: Invocation, yes: bool, runs_only: bool) -> None:
    """Show disk use, say what can go, and remove it once you agree."""
    garbage = call.lab.store.garbage
    unused = garbage.find(keep_sets=not runs_only)
    used = garbage.disk_use()
    tell = say if call.json else print_line
    tell(f"The workspace takes {size_text(used)}. " + ("This removes, for good:" if unused else "Nothing to remove."))
    for line in unused.lines():
        tell(f"  {line}")
    agreed = bool(unused) and (yes or (can_ask() and click.confirm("Remove them?", err=True)))
    freed = garbage.collect(unused) if agreed else 0
    if unused:
        tell(f"Freed {size_text(freed)}." if agreed else "Nothing was removed. --yes removes without asking.")
    if call.json:
        counts = {"results": len(unused.results), "prompts": unused.prompts, "undo_steps": unused.undo_steps}
        print_json({"bytes": used, **counts, "removed": agreed, "freed_bytes": freed})
