"""The form of a run: a row for each declared choice, whether the run is new or a past one is repeated."""

import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from rich.console import Group, RenderableType
from textual.app import ComposeResult
from textual.widgets import Static

from kattr.engine.records import options
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.options import Neurons, Numbers, OtherSet, Sets, Texts, Words
from kattr.engine.records.sets import StoredSet, title_of
from kattr.engine.records.space import neuron_names, neurons_in_brief
from kattr.prompts.errors import KattrError
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Values
from kattr_tui.widgets.model_list import ModelForm

T = TypeVar("T")
Changes = dict[str, Any]  # by field. None stands for a row that was emptied.

_YES = "yes"
_NO = "no"
_NEURONS_SPELLED = 200
_LABELS = {
    "t": "threshold",
    "p": "P",
    "dai": "Dai's rule",
    "source": "chosen in",
    "at": "at tokens",
    "to": "new answer",
}


class ChoicesForm(ModelForm[T]):
    """It passes on only the values that differ from the usual ones, so that none is refused as unused."""

    def __init__(
        self,
        session: Session,
        heading: str,
        declared: Sequence[options.Field],
        start: Callable[[Changes], T],
        advise: Callable[[Changes], Sequence[str]],
        *,
        usual: Mapping[str, Any],
        filled: Mapping[str, Any],
        shown: Collection[str],
        groups: Sequence[NeuronGroup] = (),
    ) -> None:
        """Rows begin with the `filled` values, or else the `usual` ones. Only `shown` and set ones are unfolded."""
        self._declared = {field.name: field for field in declared}
        self._usual = usual
        self._first = {**usual, **filled}
        self._groups = groups
        self._sets = _set_choices(session, next((self._first[f.name] for f in declared if f.type == Sets), ()))
        self._texts = {field.name: self._text(field, self._first[field.name]) for field in declared}
        unusual = {field.name for field in declared if self._first[field.name] != field.default}
        unusual.discard("model")  # the heading names it
        rows = [self._row(field, field.name not in {*shown, *unusual}) for field in declared]

        def preview(values: Values) -> RenderableType:
            lines = [plain(line, "dim") for line in advise(self._changes(values)) if line]
            return Group(*lines) if lines else ""

        super().__init__(session, heading, rows, lambda values: start(self._changes(values)), "start", preview)

    def content(self) -> ComposeResult:
        yield from super().content()
        yield Static(id="field-help")

    def on_descendant_focus(self) -> None:
        for name, editor in self.editors.items():
            if editor.has_focus:
                self._show("#field-help", plain(self._declared[name].option.help, "italic"))

    def _row(self, field: options.Field, is_folded: bool) -> Field:
        choices = [] if field.type == Words else [*field.option.choices]  # Several are typed.
        if field.type == Sets:
            choices = [*self._sets]
        elif field.type is bool:
            choices = [_NO, _YES]
        label = labels_of([field.name])
        text = self._texts[field.name]
        return Field(field.name, text, field.help, choices, is_suggestion=True, label=label, is_folded=is_folded)

    def _text(self, field: options.Field, value: Any) -> str:
        if field.type == Sets:
            return next(iter(self._sets))
        if field.type is bool:
            return _YES if value else _NO
        if value in (None, ()):
            return ""
        if field.type == Neurons:
            spelled = neuron_names(value) if len(value) <= _NEURONS_SPELLED else f"({neurons_in_brief(value)})"
            return next((group.name for group in self._groups if group.neurons == value), spelled)
        if field.type == Texts:
            return shlex.join(each.name if isinstance(each, StoredSet) else each for each in value)
        if field.type in (Numbers, Words):
            return ", ".join(map(options.shown, value))
        if field.type == OtherSet:
            return value.name
        return value if isinstance(value, str) else options.shown(value)

    def _changes(self, values: Values) -> Changes:
        chosen = {
            name: self._first[name] if text == self._texts[name] else self._read(self._declared[name], text)
            for name, text in values.items()
        }
        if chosen.get("chat") is False and self._usual["chat"]:  # these two go with the chat
            chosen |= {"system": "", "opening": ""}
        return {name: value for name, value in chosen.items() if value != self._usual[name]}

    def _read(self, field: options.Field, text: str) -> Any:
        if field.type is bool:
            return text == _YES
        if field.type == Sets:
            return self._sets[text]
        if not text.strip():
            return None
        if field.type == Texts:
            return _words(text)
        return text if field.type is str else text.strip()


def labels_of(names: Iterable[str]) -> str:
    """Returns the fields' names as the form's rows show them."""
    return ", ".join(_LABELS.get(name, name.replace("_", " ")) for name in names)


def _set_choices(session: Session, first: Sequence[StoredSet]) -> dict[str, Sets]:
    """Returns what a row of sets can hold, by label: the given sets, the marked ones, and each set alone."""
    choices: dict[str, Sets] = {title_of([each.name for each in first]) if first else "(none named)": tuple(first)}
    marked = tuple(session.marked)
    if len(marked) > 1 and marked != tuple(first):
        choices[f"(the {len(marked):,} marked sets)"] = marked
    shown = dict.fromkeys(filter(None, [session.current_set, *session.snapshot.sets]))
    today = dict.fromkeys(session.lab.sets.all()) if session.opened else shown
    for stored in shown | today:
        label = stored.name
        if choices.get(label, (stored,)) != (stored,):  # a past run froze other prompts under that name
            label += " (as it is now)" if stored in today else " (of the open run)"
        choices[label] = (stored,)
    return choices


def _words(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError:
        raise KattrError("A quotation mark is unclosed. Put a name with spaces or ' in double quotes.") from None
