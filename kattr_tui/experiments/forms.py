"""Dialogs that start an experiment."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import RenderableType

from kattr.engine.experiments.intervention import AMPLIFY, SUPPRESS
from kattr.engine.experiments.job import Job, Neuron, neuron_names, parse_neurons, parse_one_neuron
from kattr.engine.experiments.starting import DEFAULT_LIMITS, Experimenter
from kattr.prompts.errors import KattrError
from kattr.store.edits import Edit
from kattr.store.run import Run
from kattr.store.sets import StoredSet
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

_MARKED = "(the marked sets)"
_TESTS = {
    "suppress": ("intervention", "Zeroes the neurons at the answer, beside three controls."),
    "amplify": ("intervention", "Doubles the neurons at the answer, beside three controls."),
    "curve": ("faithfulness", "Removes more and more of each prompt's top neurons, and ignores any that are picked."),
    "compare methods": ("comparison", "Scores a sample by every method, and ignores any picked neurons."),
}
_SAMPLE = (
    Field("unrelated", hint="a set of other facts; default: assorted-en"),
    Field("limit", hint="how many prompts to sample"),
    Field("seed", "0"),
)


def intervention_form(session: Session, neurons: Sequence[Neuron]) -> Form[Run]:
    def start(values: Values) -> Run:
        (kind, _), sets, experimenter = _TESTS[values["test"]], _sets(session, values), session.experimenter
        if kind != "intervention":
            job = _job(session, values, kind)
            return (experimenter.faithfulness if kind == "faithfulness" else experimenter.compare)(sets, job)
        dai = values["neurons"].strip().lower() == "dai"
        choices = {"factor": SUPPRESS if values["test"] == "suppress" else AMPLIFY, "dai": dai}
        job = _job(session, values, kind, neurons=() if dai else parse_neurons(values["neurons"]), **choices)
        return experimenter.intervene(sets, job, _unrelated(session, values))

    def preview(values: Values) -> RenderableType:
        kind, advice = _TESTS[values["test"]]
        return plain(f"{advice} With no limit it takes up to {DEFAULT_LIMITS[kind]:,} prompts.", "dim")

    fields = [
        Field("test", choices=list(_TESTS)),
        _set_field(session, marked_first=bool(neurons)),
        Field("neurons", neuron_names(neurons), f"own at {_thresholds(session)}; or 9.1234 10.56; or dai"),
        *_SAMPLE,
    ]
    return Form(session, "Test the neurons", fields, start, "start", preview)


def inspection_form(session: Session) -> Form[Run]:
    fields = [Field("neuron", hint="LAYER.INDEX, such as 9.1234")]
    return Form(
        session, "Inspect a neuron", fields, lambda v: inspect(session, parse_one_neuron(v["neuron"])), "inspect"
    )


def inspect(session: Session, neuron: Neuron, origin: Run | None = None) -> Run:
    experimenter = Experimenter(session.workspace, session.settings_for_work(origin or session.opened), session.device)
    return experimenter.inspect(Job(neurons=(neuron,)).selecting(session.parameters), session.marked)


def update_form(session: Session) -> Form[Run]:
    def start(values: Values) -> Run:
        job = _job(session, values, "edit", edit=values["name"], answer=values["new answer"])
        return session.experimenter.update(_sets(session, values)[0], values["fact"], job, _unrelated(session, values))

    fields = [
        Field("name", hint="for the edit"),
        Field("new answer", hint="one token"),
        Field("sets", session.current_set.name if session.current_set else ""),
        Field("fact", hint="its subject, if the set has several"),
        *_SAMPLE,
    ]
    advice = f"Moves the value vectors of the fact's neurons, at {_thresholds(session)}, towards the new answer."
    return Form(session, "Update a fact", fields, start, "start", lambda _: plain(advice, "dim"))


def erase_form(session: Session) -> Form[Run]:
    def start(values: Values) -> Run:
        job = _job(session, values, "edit", edit=values["name"])
        return session.experimenter.erase(_sets(session, values), job, _unrelated(session, values))

    fields = [Field("name", hint="for the edit"), _set_field(session, marked_first=False), *_SAMPLE]
    advice = f"Zeroes the value vectors of the 20 neurons that the facts use most, at {_thresholds(session)}."
    return Form(session, "Erase a relation", fields, start, "start", lambda _: plain(advice, "dim"))


def saving_form(session: Session, edit: Edit) -> Form[Run]:
    def start(values: Values) -> Run:
        if not values["folder"].strip():
            raise KattrError("Type a name for the folder.")
        return session.experimenter.save_edit(edit.name, Path(values["folder"].strip()))

    return Form(session, f"Save {edit.name} as a model folder", [Field("folder", hint="a new or empty one")], start)


def _set_field(session: Session, marked_first: bool) -> Field:
    names = [each.name for each in (session.current_set, *session.marked[:1]) if each]
    return Field("sets", choices=[*dict.fromkeys(names[::-1] if marked_first else names), _MARKED])


def _sets(session: Session, values: Values) -> list[StoredSet]:
    name = values["sets"].strip()
    return session.marked if name == _MARKED else [session.workspace.set_named(name, session.opened)]


def _unrelated(session: Session, values: Values) -> StoredSet | None:
    return session.workspace.set_named(name) if (name := values["unrelated"].strip()) else None


def _job(session: Session, values: Values, kind: str, **choices: object) -> Job:
    numbers = {"limit": values["limit"].strip() or str(DEFAULT_LIMITS[kind]), "seed": values["seed"].strip() or "0"}
    for name, text in numbers.items():
        if not (text.isdecimal() and len(text) < 12):
            raise KattrError(f"The {name} is '{text}'; it must be a whole number.")
    return Job(int(numbers["limit"]), int(numbers["seed"]), **choices).selecting(session.parameters)  # type: ignore[arg-type]


def _thresholds(session: Session) -> str:
    return f"t {session.parameters.t:.2g} and P {session.parameters.p:.0%}"
