"""The dialogs that save, pick, annotate, export and delete named groups of neurons."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.dom import DOMNode

from kattr.engine.analysis.data import Table
from kattr.engine.experiments.errands import SAVE_SCALED
from kattr.engine.lab.choices import read_neurons
from kattr.engine.records import options
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.space import Neuron, neuron_names
from kattr.prompts.display import counted
from kattr_tui.background import tell
from kattr_tui.experiments.forms import JobForm
from kattr_tui.experiments.saving import save_model
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain
from kattr_tui.widgets.form import ExportForm, Field, Form, Values
from kattr_tui.widgets.full_dialog import FullDialog
from kattr_tui.widgets.rows import Rows

_NAMED = 12
_PICKED = "the picked ones"
_LIST = "the list"
_TOP = options.Field("top", int, options.Option("How many.", low=1), None, is_required=False)


def group_form(
    session: Session, model: Model, listed: Table, picked: Sequence[Neuron], lengthen: Callable[[int], Table]
) -> Form[NeuronGroup]:
    """Returns a form that saves the picked neurons, or the first of the list, or of its rows for some texts.

    `lengthen` gives the list with at least so many neurons, if a lower threshold has them.
    """
    parts: dict[str, Sequence[Neuron]] = {_PICKED: picked, _LIST: listed.neurons()}
    parts |= {f"those of {name}": listed.neurons(name) for name in dict.fromkeys(listed.columns.get("group", ()))}
    parts = {label: [*dict.fromkeys(neurons)] for label, neurons in parts.items() if neurons}

    def chosen(values: Values) -> tuple[Sequence[Neuron], str]:
        """Returns the neurons, and where they come from."""
        label = values.get("neurons", next(iter(parts)))
        top = _TOP.read(values["top"]) if values["top"].strip() else None
        if label == _LIST and top and top > len(parts[label]):
            longer = lengthen(top)
            neurons = [*dict.fromkeys(longer.neurons())][:top]
            shortfall = ", which has no more" if len(neurons) < top else ""
            return neurons, f", in the order of “{longer.title}”{shortfall}"
        return parts[label][:top], "" if label == _PICKED else f", in the order of “{listed.title}”"

    def save(values: Values) -> NeuronGroup:
        return session.lab.groups.keep(values["name"], model, chosen(values)[0], values["notes"], False)

    def preview(values: Values) -> RenderableType:
        neurons, source = chosen(values)
        names = neuron_names(neurons[:_NAMED]) + (" …" if len(neurons) > _NAMED else "")
        return Group(plain(f"{counted(len(neurons), 'neuron')} of {model.name}{source}:"), plain(names, "dim"))

    fields = [
        Field("name", hint="one word"),
        Field("top", hint="all, or only this many, such as 10"),
        *([Field("neurons", choices=[*parts])] if len(parts) > 1 else []),
        Field("notes"),
    ]
    return Form(session, "Save a group of neurons", fields, save, "save", preview)


def say_picked(node: DOMNode, opening: str) -> None:
    test, steer = map(key, ("main.test", "main.generate"))
    tell(node, f"{opening} {test} tests them, and {steer} steers text with them.")


class GroupsDialog(FullDialog[None]):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "groups", "Groups of neurons", ("groups.pick", "groups.delete"))
        self._rows = Rows()
        # They are read now, since a key may come before the first drawing.
        self._groups: Sequence[NeuronGroup] = session.lab.groups.all()

    def content(self) -> ComposeResult:
        yield self._rows

    def focused_thing(self) -> str:
        return "Group"

    def name_of(self, thing: str) -> str:
        return self._group.name if self._group else ""

    def on_screen_resume(self) -> None:
        self._reading.request(self.session.lab.groups.all, self._list)

    def action_pick(self) -> None:
        session = self.session

        def picked(neurons: tuple[Neuron, ...]) -> None:
            session.picked_group = group
            session.pick(neurons)
            say_picked(self.app, "Picked its neurons.")
            self.leave()

        if group := self._group:
            session.perform(lambda: read_neurons(session.lab_for_work(session.opened), group.name), picked)

    def action_note(self) -> None:
        if group := self._group:
            groups = self.session.lab.groups
            fields = [Field("notes", group.notes)]
            self.app.push_screen(Form(self.session, group.name, fields, lambda v: groups.note(group.name, v["notes"])))

    def action_export(self) -> None:
        def write(path: Path, _values: Values) -> None:
            assert group
            self.session.lab.groups.export(group.name, path)

        if group := self._group:
            advice = plain("A .csv lists them. A .npy is a mask of layers by neurons, for training code.", "dim")
            fields = [Field("file", f"{group.name}.csv")]
            self.app.push_screen(ExportForm(self.session, f"Export {group.name}", fields, write, advice))

    def action_save(self) -> None:
        if group := self._group:
            form = JobForm(self.session, SAVE_SCALED, {"neurons": group.neurons}, model=group.model.name)
            save_model(self.app, form, self.session)

    def action_delete(self) -> None:
        if group := self._group:
            groups = self.session.lab.groups
            self.app.push_screen(
                Form(self.session, f"Delete {group.name}?", [], lambda _: groups.remove(group.name), "delete")
            )

    @property
    def _group(self) -> NeuronGroup | None:
        return self._groups[self._rows.cursor] if self._rows.cursor < len(self._groups) else None

    def _list(self, groups: Sequence[NeuronGroup]) -> None:
        self._groups = groups
        self._rows.show(
            len(groups), self._draw, f"No groups yet. Press {key('views.save_group')} on any list of neurons."
        )

    def _draw(self, index: int, width: int) -> Text:
        group = self._groups[index]
        size = f" {counted(len(group.neurons), 'neuron')} of {group.model.name.rpartition('/')[2]}  "
        return Text.assemble(fitted(group.name, max(14, width // 6), "bold"), plain(size, "dim"), plain(group.notes))
