"""Dialogs that start a trace or the search for a circuit, with an estimate of the time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rich.console import Group, RenderableType

from kattr.engine.analysis.parameters import POOLS
from kattr.engine.experiments.circuit.spec import Circuit
from kattr.engine.experiments.spec import Sampling
from kattr.engine.experiments.tracing.spec import Tracing
from kattr.engine.lab.lab import Lab
from kattr.engine.records.places import SITES
from kattr.engine.records.runs import Run
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr_tui.experiments.forms import chosen_sets, sampled_spec, set_field
from kattr_tui.progress import describe_time
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

_SAMPLE = (Field("limit", hint="how many prompts to sample; default: 100"), Field("seed", "0"))


def trace_form(session: Session) -> Form[Run]:
    def spec(values: Values) -> Sampling:
        return sampled_spec(session, values, Tracing, site=values["site"], pool=values["pool"])

    fields = [
        set_field(session, marked_first=False),
        Field("site", choices=list(SITES)),
        Field("objective", session.shown_settings.objective, choices=list(OBJECTIVES)),
        Field("pool", session.parameters.pool, choices=POOLS),
        *_SAMPLE,
    ]
    advice = (
        "Runs each prompt's twin, or the prompt without its subject, and puts back one clean value at a time: "
        "the feed-forward output (mlp), attention's, or the whole stream."
    )
    return _form(session, "Trace", fields, spec, advice)


def circuit_form(session: Session) -> Form[Run]:
    def spec(values: Values) -> Sampling:
        return sampled_spec(session, values, Circuit, pool=values["pool"])

    methods = [name for name, method in METHODS.items() if method.by_token]
    current = session.shown_settings.method
    fields = [
        set_field(session, marked_first=False),
        Field("test", hint="another set to judge it on; default: half of this one"),
        Field("method", current if current in methods else methods[0], choices=methods),
        Field("pool", choices=POOLS),
        *_SAMPLE,
    ]
    advice = "Ranks the neurons at each token on pairs with twins, then sees how few carry the margin of other pairs."
    return _form(session, "Find a circuit", fields, spec, advice)


def _form(
    session: Session, heading: str, fields: list[Field], spec: Callable[[Values], Sampling], advice: str
) -> Form[Run]:
    def lab_for(values: Values) -> Lab:
        lab = session.lab_for_work(session.opened)
        changes: dict[str, Any] = {name: values[name] for name in ("objective", "method") if name in values}
        return lab.with_settings(replace(lab.settings, **changes), session.device)

    def start(values: Values) -> Run:
        name = values.get("test", "").strip()
        test = session.lab.sets.get(name, session.opened) if name else None
        return lab_for(values).runs.start(spec(values), chosen_sets(session, values), test=test)

    def preview(values: Values) -> RenderableType:
        expected = lab_for(values).runs.estimate_experiment(spec(values), chosen_sets(session, values))
        return Group(plain(advice, "dim"), plain(f"It takes {describe_time(expected)}." if expected else ""))

    return Form(session, heading, fields, start, "start", preview)
