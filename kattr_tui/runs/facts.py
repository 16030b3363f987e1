"""A run's settings and outcome, in words."""

from datetime import datetime

from kattr.engine.lab.lab import Lab
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr_tui.progress import device_text
from kattr_tui.text import duration

_NOT_LIBRARIES = ("device", "hardware", "host", "path", "template", "trouble")


def run_facts(lab: Lab, run: Run) -> list[tuple[str, str]]:
    settings = Settings.of(run)
    device = device_text(run)
    libraries = {name: value for name, value in run.environment.items() if name not in _NOT_LIBRARIES}
    counts = f"{run.total:,}: {run.computed:,} computed, {run.cached:,} cached, {run.failed:,} failed"
    facts = [
        ("name", run.name),
        ("notes", run.notes),
        ("state", f"{run.state}: {run.error}" if run.error else run.state),
        ("started", datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M")),
        ("steps", f"{run.done:,} of {run.total:,}, for the {run.kind}") if run.job else ("prompts", counts),
        ("choices", lab.runs.spec(run).described if run.job else ""),
        ("groups", ", ".join(group.name for group in lab.runs.groups(run))),
        ("notice", " ".join([*lab.workspace.cautions_on(run), *run.notices])),
        ("model", settings.model),
        _revision(lab, run),
        (
            "settings",
            f"rule {settings.rule}, objective {settings.objective}, method {settings.method}, {settings.precision}",
        ),
        ("tokens", settings.placing),
        ("chat", "each prompt is the user's turn" if settings.chat else ""),
        ("system", settings.system),
        ("opening", settings.opening),
        ("device", f"{device} on {run.environment.get('host')}, for {duration(run.seconds)}" if device else ""),
        ("sets", ", ".join(run.set_names)),
        ("versions", ", ".join(f"{name} {version}" for name, version in libraries.items())),
    ]
    return [(label, value) for label, value in facts if value]


def _revision(lab: Lab, run: Run) -> tuple[str, str]:
    """A model from the hub has a commit. Any other is known by a hash of its content."""
    scope = lab.scope(run)
    if scope is None:
        return "commit", ""
    return "commit" if scope.model.identity.startswith("hub:") else "hash", scope.model.revision
