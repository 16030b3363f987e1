"""A form with a field that names models, with a list of recent and downloaded ones to pick from."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from kattr.engine.records.models import AvailableModel
from kattr.prompts.display import printable, shortened, size_text
from kattr_tui.background import Background
from kattr_tui.text import fitted, memory_fit_text, plain
from kattr_tui.widgets.form import Field, Form
from kattr_tui.widgets.rows import Rows

T = TypeVar("T")
_SIZE_CELLS = 11


class ModelList(Rows, can_focus=False):
    """Lists the models that match what is typed in a field. The down arrow enters the list, but tab skips it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,right", "pick")]

    def __init__(self, field: Input, adds: bool) -> None:
        super().__init__()
        self.field = field
        self._adds = adds
        self._first_value = field.value
        self._available: Sequence[AvailableModel] = ()
        self._models: Sequence[AvailableModel] = ()

    def on_mount(self) -> None:
        self.watch(self.field, "value", self._list)

    def offer(self, models: Sequence[AvailableModel]) -> None:
        self._available = models
        self._list()

    @property
    def has_part_of_a_name(self) -> bool:
        """Whether what is typed matches some of the listed models, and names neither one of them nor a folder."""
        typed = self._typed()[1]
        names = [each.name for each in self._matching()]
        return bool(typed and names) and typed not in names and not Path(typed).is_dir()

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
            self.screen.set_focus(self.field)

    def action_pick(self) -> None:
        earlier, _ = self._typed()
        self.field.value = ", ".join(filter(None, [earlier, printable(self._models[self.cursor].name)]))
        self.field.cursor_position = len(self.field.value)
        self.screen.set_focus(self.field)

    def _typed(self) -> tuple[str, str]:
        """Returns the models that the field names already, and the part of a name that is being typed."""
        value = self.field.value
        if value == self._first_value:
            return value.strip(" ,") if self._adds else "", ""
        if not self._adds:
            return "", value.strip()
        earlier, _, last = value.rpartition(",")
        is_whole = any(last.strip() == each.name for each in self._available)
        return (value, "") if is_whole else (earlier, last.strip())

    def _matching(self) -> list[AvailableModel]:
        typed = self._typed()[1].casefold()
        return [each for each in self._available if typed in each.name.casefold()]

    def _list(self) -> None:
        typed = self._typed()[1].casefold()
        self._models = sorted(self._matching(), key=lambda each: not each.name.casefold().startswith(typed))
        empty = "None here has that name, so it is looked for on huggingface.co or on the disk."
        self.show(len(self._models), self._model_line, empty if typed else "No model has been used or downloaded yet.")
        self.go_to(0)

    def _model_line(self, index: int, width: int) -> Text:
        model = self._models[index]
        room = max(4, width - _SIZE_CELLS - max(len(memory_fit_text(each)) for each in self._models))
        size = size_text(model.size) if model.size else ""
        details = (f" {size:>8} {memory_fit_text(model)}", "yellow" if model.fits is False else "dim")
        return Text.assemble(fitted(shortened(printable(model.name), room), room), details)


class ModelForm(Form[T]):
    """A form with a list of models. A pick replaces the text of the field `model`, or extends that of `models`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "go_down")]
    _doubted = ""  # the name that the user was last asked about

    def row(self, field: Field) -> ComposeResult:
        yield from super().row(field)
        if field.name in ("model", "models"):
            yield ModelList(self.editors[field.name], field.name == "models")

    def on_mount(self) -> None:
        for models in self.query(ModelList):
            Background(self, latest_only=True).request(self._session.lab.models, models.offer)

    def action_submit(self) -> None:
        for models in self.query(ModelList):
            if models.has_part_of_a_name and models.field.value != self._doubted:
                self._doubted = models.field.value
                return self._show("#problem", plain("That is part of a name. ↓ picks a model, or enter keeps it."))
        return super().action_submit()

    def action_go_down(self) -> None:
        for models in self.query(ModelList):
            if models.count and self.focused is models.field:
                return models.enter()
        self.focus_next()
        return None
