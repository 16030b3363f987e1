"""Starts runs, and first asks the user to confirm a large one."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from rich.console import Group
from textual.widget import Widget

from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.rules import QUICK
from kattr.engine.scoring.settings import Settings
from kattr_tui.background import tell
from kattr_tui.progress import describe_estimate, describe_quick
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values


def start_run(
    pane: Widget, session: Session, sets: Sequence[StoredSet], past: Run | None, keep: str | None, rule: str = ""
) -> None:
    """Scores sets with a `past` run's settings, or the current ones. With another `rule`, the app switches to it."""
    viewpoint = asdict(session.viewpoint)
    settings = session.settings_for_work(past)
    lab = session.lab.with_settings(replace(settings, rule=rule or settings.rule), session.device)

    def submit(values: Values) -> Run:
        run = (lab.using(rule=values["rule"]) if values else lab).run(*sets, keep=keep, wait=False)
        lab.store.runs.remember_view(run.id, viewpoint)
        return run

    def started(run: Run | None) -> None:
        if not run:
            return
        used = Settings.of(run).rule
        if used != settings.rule and past:
            session.open_run(run)
        elif used != settings.rule:
            session.choose(replace(session.settings, rule=used), session.device)
        session.update(wants_words=session.view.name == "overview")
        if not run.active:
            tell(pane, "Already scored, so there were no scores to compute.")

    def estimated(expected: Estimate) -> None:
        if not expected.is_long:
            return session.perform(lambda: submit({}), started)
        what = plain(f"{', '.join(each.name for each in sets)} with {settings.model}")
        lines = [what, plain(describe_estimate(expected), "bold")]
        fields = []
        # A caller passes `rule` to rescore the quick rule's results, so that rule is not offered again.
        if expected.quick_seconds is not None and not rule and not past:
            lines.append(plain(describe_quick(expected)))
            fields.append(Field("rule", settings.rule, choices=[settings.rule, QUICK]))
        form = Form(session, "Start a large run?", fields, submit, "start", lambda _: Group(*lines))
        pane.app.push_screen(form, started)

    session.perform(lambda: lab.runs.estimate(sets, keep), estimated)


def start_series(pane: Widget, session: Session, sets: Sequence[StoredSet]) -> None:
    """Scores sets with each chosen model. If none was chosen, it takes the current one and all that have scores."""
    lab = session.lab.with_settings(session.shown_settings, session.device)
    chosen = session.parameters.models

    def models() -> Sequence[str]:
        return chosen or [*dict.fromkeys([*lab.models_with_scores(sets), lab.settings.model])]

    def submit(_values: Values) -> list[Run]:
        return lab.run_models(*sets, models=models(), wait=False)

    def started(runs: list[Run] | None) -> None:
        if runs and not any(run.active for run in runs):
            tell(pane, "There were no scores to compute.")

    def estimated(expected: Estimate) -> None:
        if not expected.is_long:
            return session.perform(lambda: submit({}), started)
        summary = plain(describe_estimate(expected), "bold")
        pane.app.push_screen(Form(session, "Start a large run?", [], submit, "start", lambda _: summary), started)

    session.perform(lambda: lab.runs.estimate_series(sets, models()), estimated)
