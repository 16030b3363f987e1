"""A form whose first field names models, with a list of recent and downloaded ones to pick from."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from kattr.engine.records.models import AvailableModel
from kattr.prompts.display import printable, shortened, size_text
from kattr_tui.background import Background
from kattr_tui.text import fitted, memory_fit_text
from kattr_tui.widgets.form import Field, Form
from kattr_tui.widgets.rows import Rows

T = TypeVar("T")
_DETAILS = 24  # cells


class ModelList(Rows, can_focus=False):
    """Lists models below a field. The down arrow enters the list, but tab skips it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,right", "pick")]

    def __init__(self, field: Input, adds: bool) -> None:
        super().__init__()
        self._field = field
        self._adds = adds
        self._models: Sequence[AvailableModel] = ()

    def offer(self, models: Sequence[AvailableModel]) -> None:
        self._models = models
        self.show(len(models), self._model_line, "No model has been used or downloaded yet.")

    def enter(self) -> None:
        self.can_focus = True
        self.screen.set_focus(self)

    def on_blur(self) -> None:
        self.can_focus = False

    def on_rows_clicked(self) -> None:
        self.action_pick()

    def action_move(self, rows: int) -> None:
        if 0 <= self.cursor + rows < self.count:
            super().action_move(rows)
        elif rows > 0:
            self.screen.focus_next()
        else:
            self.screen.set_focus(self._field)

    def action_pick(self) -> None:
        earlier = self._field.value.strip(" ,") if self._adds else ""
        self._field.value = ", ".join(filter(None, [earlier, printable(self._models[self.cursor].name)]))
        self._field.cursor_position = len(self._field.value)
        self.screen.set_focus(self._field)

    def _model_line(self, index: int, width: int) -> Text:
        model = self._models[index]
        room = max(4, width - _DETAILS)
        size = size_text(model.size) if model.size else ""
        details = (f" {size:>8} {memory_fit_text(model.fits)}", "yellow" if model.fits is False else "dim")
        return Text.assemble(fitted(shortened(printable(model.name), room), room), details)


class ModelForm(Form[T]):
    """A form with a list of models. A pick replaces the first field's text, or extends it if the field is `models`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "go_down")]

    def row(self, field: Field) -> ComposeResult:
        yield from super().row(field)
        if field is self._fields[0]:
            yield ModelList(self.editors[field.name], field.name == "models")

    def on_mount(self) -> None:
        Background(self, latest_only=True).request(self._session.lab.models, self.query_one(ModelList).offer)

    def action_go_down(self) -> None:
        models = self.query_one(ModelList)
        if models.count and self.focused is self.editors[self._fields[0].name]:
            models.enter()
        else:
            self.focus_next()
