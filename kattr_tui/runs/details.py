"""A run's settings, and the reasons for its failures."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.text import Text

from kattr.engine.settings import Settings
from kattr.store.runs import Failure, Run
from kattr_tui.text import duration, plain
from kattr_tui.widgets.dialog import labelled


def run_facts(run: Run) -> list[tuple[str, str]]:
    settings, environment = Settings.from_spec(run.model, run.settings), dict(run.environment)
    device = " ".join(environment.pop(key, "") for key in ("device", "hardware")).strip()
    facts = [
        ("name", run.name),
        ("notes", run.notes),
        ("state", f"{run.state}: {run.error}" if run.error else run.state),
        ("started", datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M")),
        ("sets", ", ".join(run.set_names)),
        ("prompts", f"{run.total:,}: {run.computed:,} computed, {run.cached:,} cached, {run.failed:,} failed"),
        ("model", settings.model),
        ("settings", f"rule {settings.rule}, objective {settings.objective}, method {settings.method}"),
        ("device", f"{device}, for {duration(run.seconds)}" if device else ""),
        ("versions", ", ".join(f"{name} {version}" for name, version in environment.items())),
    ]
    return [(label, value) for label, value in facts if value]


def run_details(run: Run, failures: Sequence[Failure]) -> RenderableType:
    parts: list[RenderableType] = [labelled(run_facts(run))]
    for each in failures:
        where = plain(f"{each.set_name}, row {each.row:,}", "bold")
        parts += [Text.assemble("\n", where, "  ", plain(each.prompt[:200])), plain(each.reason, "yellow")]
    if run.failed > len(failures):
        parts.append(Text(f"\n… and {run.failed - len(failures):,} more failures."))
    return Group(*parts)
