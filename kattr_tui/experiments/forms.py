"""Builds a job's form from its spec, with a row for each field."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.widgets import Static

from kattr.engine.experiments.job import Job
from kattr.engine.lab.jobs import CheckedJob
from kattr.engine.records import options
from kattr.engine.records.options import Neurons, Sets, Texts, fields_of
from kattr.engine.records.runs import Run
from kattr.engine.records.space import neuron_names
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.progress import describe_time
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

_MARKED = "(the marked sets)"
_YES = "yes"
_NO = "no"


class JobForm(Form[Any]):
    """It closes with the job's handle, once the job is queued."""

    def __init__(
        self,
        session: Session,
        job: Job[Any],
        origin: Run | None = None,
        neurons: Neurons = (),
        filled: Mapping[str, str] | None = None,
        model: str = "",
    ) -> None:
        """The job works on `model` if that is given, or else on the model of the run `origin`, or on the shown one."""
        self._job = job
        self._origin = origin or session.opened
        self._model = model
        settings = Settings.of(origin) if origin else session.shown_settings
        self._declared = job.spec.fields() | {name: fields_of(Settings)[name] for name in job.asks}
        # A row that still has its usual value is not passed on, so the job cannot refuse it as unused.
        self._usual = {name: field.default for name, field in self._declared.items()}
        self._usual |= job.spec.choices_in(session.parameters) | {name: getattr(settings, name) for name in job.asks}
        typed = {"prompt": session.asked} | dict(filled or {})
        rows = [self._row(session, field, typed, neurons) for field in self._declared.values()]
        heading = job.summary.partition(":")[0].rstrip(".")
        other = model or settings.model
        if other != session.shown_settings.model:
            heading = f"{other}: {heading}"
        super().__init__(session, heading, rows, lambda values: self._checked(values).start(), "start", self._advice)

    def content(self) -> ComposeResult:
        yield from super().content()
        yield Static(id="field-help")

    def on_descendant_focus(self) -> None:
        for name, editor in self.editors.items():
            if editor.has_focus:
                self._show("#field-help", plain(self._declared[name].option.help, "italic"))

    def _row(self, session: Session, field: options.Field, typed: Mapping[str, str], neurons: Neurons) -> Field:
        usual = self._usual[field.name]
        if field.type == Sets:
            return Field(field.name, choices=_set_choices(session, field.is_required, bool(neurons)))
        if field.type == Neurons and len(neurons) <= (field.option.most or len(neurons)):
            group = session.picked_group
            named = group.name if group and group.neurons == neurons else neuron_names(neurons)
            return Field(field.name, named, field.option.help)
        if field.type is bool:
            return Field(field.name, _YES if usual else _NO, choices=(_NO, _YES))
        if field.option.choices:
            return Field(field.name, usual, choices=list(field.option.choices))
        hint = field.option.help if usual in (None, "", ()) else f"{options.shown(usual)} · {field.option.help}"
        return Field(field.name, typed.get(field.name, ""), hint, is_suggestion=True)

    def _checked(self, values: Values) -> CheckedJob:
        session = self._session
        lab = session.lab_for_work(self._origin)
        if self._model:
            lab = lab.with_settings(replace(lab.settings, model=self._model))
        read = {name: self._read(self._declared[name], text) for name, text in values.items() if text.strip()}
        choices = {name: value for name, value in read.items() if value != self._usual[name]}
        return lab.check(self._job, (), choices, session.opened, session.parameters)

    def _read(self, field: options.Field, text: str) -> Any:
        if field.type is bool:
            return text == _YES
        if field.type == Sets:
            return self._session.marked if text == _MARKED else [text]
        if field.type == Texts:
            return _words(text)
        return text if field.type is str else text.strip()

    def _advice(self, values: Values) -> RenderableType:
        _, _, more = (self._job.spec.__doc__ or "").partition("\n\n")
        lines = [" ".join(more.split())]
        if self._job.cost and (expected := self._checked(values).estimate()):
            lines.append(f"It takes {describe_time(expected)}.")
        shown = [plain(line, "dim") for line in lines if line]
        return Group(*shown) if shown else ""


def _set_choices(session: Session, is_required: bool, has_neurons: bool) -> list[str]:
    """The set under the cursor, the first that is charted, and all that are marked. The likeliest is first."""
    names = [each.name for each in (session.current_set, *session.charted[:1]) if each]
    if has_neurons:  # they were picked in the chart
        names.reverse()
    if not (is_required or session.view.of_one_set):
        names.insert(0, _MARKED)
    return [*dict.fromkeys([*names, _MARKED])]


def _words(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError:
        raise KattrError("A quotation mark is unclosed. Put a name with spaces or ' in double quotes.") from None
