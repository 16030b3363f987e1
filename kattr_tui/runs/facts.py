"""A run's settings and outcome, in words."""

from datetime import datetime

from kattr.engine.experiments.job import Job
from kattr.engine.settings import Settings
from kattr.store.run import Run
from kattr_tui.progress import run_notices
from kattr_tui.text import duration


def run_facts(run: Run) -> list[tuple[str, str]]:
    settings, environment = Settings.of(run), dict(run.environment)
    device, hardware, host, _ = (environment.pop(key, "") for key in ("device", "hardware", "host", "path"))
    counts = f"{run.total:,}: {run.computed:,} computed, {run.cached:,} cached, {run.failed:,} failed"
    facts = [
        ("name", run.name),
        ("notes", run.notes),
        ("state", f"{run.state}: {run.error}" if run.error else run.state),
        ("started", datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M")),
        (run.kind, f"step {run.done:,} of {run.total:,}") if run.job else ("prompts", counts),
        ("choices", Job.from_json(run.job).described if run.job else ""),
        ("notice", " ".join(run_notices(run))),
        ("model", settings.model),
        (
            "settings",
            f"rule {settings.rule}, objective {settings.objective}, method {settings.method}, {settings.precision}",
        ),
        ("device", f"{device} ({hardware}) on {host}, for {duration(run.seconds)}" if device else ""),
        ("sets", ", ".join(run.set_names)),
        ("versions", ", ".join(f"{name} {version}" for name, version in environment.items())),
    ]
    return [(label, value) for label, value in facts if value]
