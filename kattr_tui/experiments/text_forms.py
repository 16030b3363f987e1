"""Dialogs that start an experiment on text. `origin` is the run whose model they are for, if not the shown one."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.experiments.on_text.activations import Activations
from kattr.engine.experiments.on_text.generation.spec import Generation
from kattr.engine.experiments.on_text.scan import Scan
from kattr.engine.experiments.on_text.selection.spec import CRITERIA, ActivationSelection
from kattr.engine.lab.desk import SetName
from kattr.engine.lab.texts import files_and_sets
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron
from kattr.prompts.errors import KattrError
from kattr_tui.experiments.forms import neuron_field, whole_numbers
from kattr_tui.session import Session
from kattr_tui.text import numbers_in, plain
from kattr_tui.widgets.form import Field, Form, Values

_BY = Field("group by", hint="a field; default: the language, or the file or set")


def activations_form(session: Session, neurons: Sequence[Neuron], origin: Run | None) -> Form[Run]:
    def start(values: Values) -> Run:
        lab = session.lab_for_work(origin or session.opened)
        return lab.runs.start(Activations.of(text=values["text"], neurons=lab.groups.resolved(values["neurons"])), ())

    fields = [Field("text", hint="any text"), neuron_field(session, neurons, "such as L9:1234, or a group's name")]
    return Form(session, "Activations on a text", fields, start, "show")


def scan_form(session: Session, origin: Run | None = None) -> Form[Run]:
    def start(values: Values) -> Run:
        lab = session.lab_for_work(origin or session.opened)
        lab = lab.with_settings(replace(lab.settings, chat=False, system="", opening=""), session.device)
        files, sets = _sources(values["texts"])
        return lab.runs.start(Scan.of(files=files, by=values["group by"]), sets)

    advice = (
        "A file has a text to a line, or rows with a 'text' field. One pass serves every neuron, "
        "and the inspector then shows each one's examples."
    )
    fields = [Field("texts", hint="files or sets; default: the workspace's own prompts"), _BY]
    return Form(session, "Scan texts", fields, start, "scan", lambda _: plain(advice, "dim"))


def selection_form(session: Session, origin: Run | None = None) -> Form[Run]:
    # It reads t as a share, and its report names the one that it used.
    thresholds = Parameters(p=session.parameters.p) if session.parameters.absolute else session.parameters

    def start(values: Values) -> Run:
        if values["by"] == "lape" and values["top"].strip():
            raise KattrError("LAPE keeps 1% of all neurons, so leave 'top' empty.")
        files, sets = _sources(values["test on"])
        choices = whole_numbers(values, "scan", "top", "limit", "seed") | ActivationSelection.choices_in(thresholds)
        spec = ActivationSelection.of(criterion=values["by"], files=files, by=values["group by"], **choices)
        return session.lab_for_work(origin or session.opened).runs.start(spec, sets)

    advice = {
        "contrast": "The neurons whose mean in a group of texts lies furthest above their mean in the rest.",
        "lape": "Language neurons: the 1% that are on in the fewest groups, among those that are often on in some.",
    }
    fields = [
        Field("by", choices=CRITERIA),
        Field("test on", hint="other files or sets, to measure what zeroing costs"),
        _BY,
        Field("scan", hint="its run; default: the latest"),
        Field("top", hint="by contrast, how many for each group; default: 20"),
        Field("limit", hint="texts to test for each group; default: 100"),
        Field("seed", "0"),
    ]
    return Form(session, "Select by activation", fields, start, "start", lambda v: plain(advice[v["by"]], "dim"))


def generation_form(session: Session, neurons: Sequence[Neuron], origin: Run | None = None) -> Form[Run]:
    def start(values: Values) -> Run:
        lab = session.lab_for_work(origin or session.opened)
        files, sets = _sources(values["cost on"])
        temperature, *more = numbers_in(values["temperature"]) or [0]
        if more:
            raise KattrError("The temperature is one number, with a point, such as 0.7.")
        spec = Generation.of(
            prompt=values["prompt"],
            neurons=lab.groups.resolved(values["neurons"]),
            doses=numbers_in(values["dose"]),
            fixed=values["as"] == "value",
            target=values["follow"],
            temperature=temperature,
            files=files,
            **whole_numbers(values, "tokens", "seed"),
        )
        return lab.runs.start(spec, sets)

    advice = "A causal model continues the prompt, and a masked one fills its [MASK]. Several doses make a chart."
    fields = [
        Field("prompt", session.asked, is_suggestion=True),
        neuron_field(session, neurons, "such as L9:1234, or a group's name"),
        Field("dose", "5", "one, or several such as 0 2 5 10", is_suggestion=True),
        Field("as", choices=("scale", "value")),
        Field("follow", hint="an answer whose probability to show"),
        Field("tokens", hint="how many to write; default: 20"),
        Field("cost on", hint="other text, as files or sets; default: assorted-en"),
        Field("temperature", hint="default: 0, which is greedy"),
        Field("seed", "0"),
    ]
    return Form(session, "Generate, and steer", fields, start, "generate", lambda _: plain(advice, "dim"))


def _sources(typed: str) -> tuple[tuple[str, ...], list[SetName]]:
    try:
        return files_and_sets(shlex.split(typed))
    except ValueError:
        raise KattrError("A quotation mark is unclosed. Put a name with spaces or ' in double quotes.") from None
