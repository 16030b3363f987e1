"""A run's settings, and the reasons for its failures."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from kattr.engine.lab.lab import Lab
from kattr.engine.records.runs import Failure, Run
from kattr_tui.runs.facts import run_facts
from kattr_tui.text import plain
from kattr_tui.widgets.dialog import labelled


def run_details(lab: Lab, run: Run, failures: Sequence[Failure]) -> RenderableType:
    parts: list[RenderableType] = [labelled(run_facts(lab, run))]
    for each in failures:
        where = plain(f"{each.set_name}, row {each.row:,}", "bold")
        parts += [Text.assemble("\n", where, "  ", plain(each.prompt[:200])), plain(each.reason, "yellow")]
    if run.failed > len(failures):
        parts.append(Text(f"\n… and {run.failed - len(failures):,} more failures."))
    return Group(*parts)
