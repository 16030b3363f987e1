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
    litter = garbage.find(keep_sets=not runs_only)
    used = garbage.disk_use()
    tell = say if call.json else print_line
    tell(f"The workspace takes {size_text(used)}. " + ("This removes, for good:" if litter else "Nothing to remove."))
    for line in litter.lines():
        tell(f"  {line}")
    agreed = bool(litter) and (yes or (can_ask() and click.confirm("Remove them?", err=True)))
    freed = garbage.collect(litter) if agreed else 0
    if litter:
        tell(f"Freed {size_text(freed)}." if agreed else "Nothing was removed. --yes removes without asking.")
    if call.json:
        counts = {"results": len(litter.results), "prompts": litter.prompts, "undo_steps": litter.undo_steps}
        print_json({"bytes": used, **counts, "removed": agreed, "freed_bytes": freed})
