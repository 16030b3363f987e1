"""Dialogs that start an experiment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import RenderableType

from kattr.engine.experiments.comparison.spec import Comparison
from kattr.engine.experiments.editing.spec import Erasure, Update
from kattr.engine.experiments.faithfulness.spec import Faithfulness
from kattr.engine.experiments.inspection.spec import Inspection
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, Intervention
from kattr.engine.experiments.spec import Sampling
from kattr.engine.lab.lab import Lab
from kattr.engine.records.edits import Edit
from kattr.engine.records.places import PLACES
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Neuron, neuron_names
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

_MARKED = "(the marked sets)"
_TESTS: dict[str, tuple[type[Sampling], str]] = {
    "suppress": (Intervention, "Zeroes the neurons, beside three controls."),
    "amplify": (Intervention, "Doubles the neurons, beside three controls."),
    "curve": (Faithfulness, "Removes more and more of each prompt's top neurons, and ignores any that are picked."),
    "compare methods": (Comparison, "Scores a sample by every method, and ignores any picked neurons."),
}
_SAMPLE = (
    Field("unrelated", hint="a set of other facts, as a control; default: built in"),
    Field("limit", hint="how many prompts to sample"),
    Field("seed", "0"),
)


def intervention_form(session: Session, neurons: Sequence[Neuron], origin: Run | None = None) -> Form[Run]:
    """`origin` is the run whose report it is asked for from. The test is of that run's model."""
    other = origin if origin and origin.model != session.shown_settings.model else None
    at = (Settings.of(origin) if origin else session.shown_settings).at

    def start(values: Values) -> Run:
        lab = session.lab_for_work(other or session.opened)
        lab = lab.with_settings(replace(lab.settings, at=values["at"]), session.device)
        kind, _ = _TESTS[values["test"]]
        if kind is not Intervention:
            if values["scale"].strip() or values["from"].strip():
                raise KattrError("'scale' and 'from' are for suppressing and amplifying. Empty them for this test.")
            return _start(session, values, kind, lab)
        factor = _scale(values["scale"], SUPPRESS if values["test"] == "suppress" else AMPLIFY)
        if values["neurons"].strip().lower() == "dai":
            return _start(session, values, kind, lab, factor=factor, dai=True)
        return _start(session, values, kind, lab, factor=factor, neurons=lab.groups.resolved(values["neurons"]))

    def preview(values: Values) -> RenderableType:
        kind, advice = _TESTS[values["test"]]
        if kind is Intervention and values["scale"].strip():
            advice = f"Multiplies the neurons by {_scale(values['scale'], 0):g}, beside three controls."
        own = f"A fact's own neurons are those at {_thresholds(session)}; write dai for Dai et al.'s choice."
        return plain(f"{advice} {own} With no limit it takes up to {kind().limit:,} prompts.", "dim")

    fields = [
        Field("test", choices=list(_TESTS)),
        set_field(session, marked_first=bool(neurons)),
        neuron_field(session, neurons, "default: each fact's own; or such as L9:1234, or a group's name"),
        *_SAMPLE,
        Field("at", at, choices=PLACES),
        Field("scale", hint="a factor such as 0.5 or -1, in place of 0 or 2"),
        Field("from", hint="a set that chooses each fact's neurons, such as another language's"),
    ]
    heading = f"Test the neurons of {other.model}" if other else "Test the neurons"
    return Form(session, heading, fields, start, "start", preview)


def inspection_form(session: Session) -> Form[Run]:
    fields = [Field("neuron", hint="LAYER:INDEX, such as L9:1234")]

    def start(values: Values) -> Run:
        return inspect(session, session.lab_for_work(session.opened).groups.one(values["neuron"]))

    return Form(session, "Inspect a neuron", fields, start, "inspect")


def inspect(session: Session, neuron: Neuron, origin: Run | None = None) -> Run:
    spec = Inspection.of(neurons=(neuron,), **Inspection.choices_in(session.parameters))
    return session.lab_for_work(origin or session.opened).runs.start(spec, session.charted)


def update_form(session: Session) -> Form[Run]:
    def start(values: Values) -> Run:
        return _start(session, values, Update, edit=values["name"], answer=values["new answer"], fact=values["fact"])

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
        return _start(session, values, Erasure, edit=values["name"])

    fields = [Field("name", hint="for the edit"), set_field(session, marked_first=False), *_SAMPLE]
    advice = f"Zeroes the value vectors of the 20 neurons that the facts use most, at {_thresholds(session)}."
    return Form(session, "Erase a relation", fields, start, "start", lambda _: plain(advice, "dim"))


def saving_form(session: Session, edit: Edit) -> Form[Run]:
    def start(values: Values) -> Run:
        if not values["folder"].strip():
            raise KattrError("Type a name for the folder.")
        return session.lab.edits.start_saving(edit.name, Path(values["folder"].strip()))

    return Form(session, f"Save {edit.name} as a model folder", [Field("folder", hint="a new or empty one")], start)


def set_field(session: Session, marked_first: bool) -> Field:
    names = [each.name for each in (session.current_set, *session.charted[:1]) if each]
    return Field("sets", choices=[*dict.fromkeys(names[::-1] if marked_first else names), _MARKED])


def chosen_sets(session: Session, values: Values) -> list[StoredSet]:
    name = values["sets"].strip()
    return session.marked if name == _MARKED else [session.lab.sets.get(name, session.opened)]


def neuron_field(session: Session, neurons: Sequence[Neuron], hint: str) -> Field:
    """Neurons that were picked as a group go by its name."""
    group = session.picked_group
    return Field("neurons", group.name if group and group.neurons == tuple(neurons) else neuron_names(neurons), hint)


def sampled_spec(session: Session, values: Values, kind: type[Sampling], **choices: object) -> Sampling:
    return kind.of(**whole_numbers(values, "limit", "seed"), **kind.choices_in(session.parameters) | choices)


def whole_numbers(values: Values, *names: str) -> dict[str, int]:
    """Of those fields that are filled in."""
    numbers = {name: values[name].strip() for name in names if values[name].strip()}
    for name, text in numbers.items():
        if not (text.isdecimal() and len(text) < 12):
            raise KattrError(f"The {name} is '{text}'; it must be a whole number.")
    return {name: int(text) for name, text in numbers.items()}


def _start(session: Session, values: Values, kind: type[Sampling], lab: Lab | None = None, **choices: object) -> Run:
    lab = lab or session.lab_for_work(session.opened)
    spec = sampled_spec(session, values, kind, **choices)
    name = values["from"].strip() if kind is Intervention else ""
    source = lab.sets.get(name, session.opened) if name else None
    return lab.runs.start(spec, chosen_sets(session, values), values["unrelated"].strip() or None, source=source)


def _scale(text: str, usual: float) -> float:
    try:
        return float(text.replace("−", "-")) if text.strip() else usual
    except ValueError:
        raise KattrError(f"The scale is '{text.strip()[:40]}'; write a number such as 0.5 or -1.") from None


def _thresholds(session: Session) -> str:
    return f"threshold {session.parameters.t:.2g} and P {session.parameters.p:.0%}"
