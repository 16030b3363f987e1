"""A dialog of labelled fields. It stays open, with what was typed, until its action succeeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from kattr.prompts.display import printable, unescaped
from kattr.prompts.errors import KattrError
from kattr_tui.background import Background, tell
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.choice import Choice
from kattr_tui.widgets.dialog import Dialog

T = TypeVar("T")
Values = dict[str, str]
_PREVIEW_DELAY = 0.25


@dataclass(frozen=True)
class Field:
    name: str
    value: str = ""
    hint: str = ""
    choices: Sequence[str] = ()
    lines: int = 1
    is_suggestion: bool = False  # whether typing replaces the value
    label: str = ""  # if it is not the name
    is_folded: bool = False  # whether it is hidden until the user moves on past the other rows


class FormRows(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Leaves the arrows to the form, even when its rows do not all fit. It scrolls to the row that has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("pageup", "page_up"), Binding("pagedown", "page_down")]


class _Folded(Static, can_focus=True):
    """Names the hidden rows, and gives way to them when it gets the focus."""

    def __init__(self, names: Sequence[str], rows: Widget, first_editor: Widget) -> None:
        super().__init__(plain(f"▸ more: {', '.join(names)}"), id="more")
        self._rows = rows
        self._first_editor = first_editor

    def on_focus(self) -> None:
        if self._first_editor.is_attached:  # or else the form is closing
            self._rows.display = True
            self.screen.set_focus(self._first_editor)
            self.display = False


class Form(Dialog[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s,enter", "submit"),
        # Tab has priority, or text that arrives in one burst with it would land in the previous field.
        Binding("tab", "app.focus_next", priority=True),
        Binding("shift+tab", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]

    def __init__(
        self,
        session: Session,
        heading: str,
        fields: Sequence[Field],
        submit: Callable[[Values], T],
        verb: str = "save",
        preview: Callable[[Values], RenderableType] | None = None,
    ) -> None:
        """`submit` and `preview` run off the UI thread, and may raise KattrError."""
        key = "^s" if any(field.lines > 1 for field in fields) else "enter"
        tab = "tab next  " if len(fields) > 1 else ""
        super().__init__(heading, f"{key} {verb}  {tab}esc cancel")
        self._session = session
        self._fields = fields
        self._submit = submit
        self._preview = preview
        self._previews = Background(self, latest_only=True)
        self._delay: Timer | None = None
        self._submitting = False
        self._problem = ""  # the last submission's error, kept until a field changes
        self._preview_problem = ""
        self._to_discard: Values = {}
        self.editors = {field.name: _editor(field) for field in fields}

    def content(self) -> ComposeResult:
        with FormRows():
            yield from self.rows(self._fields)
            yield Static(id="preview")
        yield Static(id="problem")

    def rows(self, fields: Sequence[Field]) -> ComposeResult:
        for field in fields:
            if not field.is_folded:
                yield from self.row(field)
        if folded := [field for field in fields if field.is_folded]:
            rows = Vertical(*(part for field in folded for part in self.row(field)), id="folded")
            yield _Folded([field.label or field.name for field in folded], rows, self.editors[folded[0].name])
            yield rows

    def row(self, field: Field) -> ComposeResult:
        yield Horizontal(Label(field.label or field.name), self.editors[field.name], classes="field")

    @property
    def values(self) -> Values:
        typed = {name: e.text if isinstance(e, TextArea) else e.value for name, e in self.editors.items()}
        return typed | {field.name: unescaped(typed[field.name], field.value) for field in self._fields}

    @property
    def typing(self) -> bool:
        return self._delay is not None

    def on_mount(self) -> None:
        self._refresh_preview()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_input_changed(self) -> None:
        if not self._submitting:
            self._problem = ""
            self._show("#problem", "")
        if self._delay:
            self._delay.stop()
        self._delay = self.set_timer(_PREVIEW_DELAY, self._refresh_preview)

    on_text_area_changed = on_choice_changed = on_input_changed

    def action_submit(self) -> None:
        if not self._submitting:
            self._submitting = True
            values = self.values
            self._show("#problem", plain("Working…", "dim"))
            self._session.perform(lambda: self._submit(values), self.leave, self._failed)

    def action_close(self) -> None:
        values = self.values
        if any(field.lines > 1 and values[field.name].strip() for field in self._fields) and values != self._to_discard:
            self._to_discard = values
            self._show("#problem", plain("Press esc again to discard this text."))
        elif not self._submitting:
            super().action_close()

    def _failed(self, error: KattrError) -> None:
        self._submitting = False
        self._problem = error.sentence
        self._show("#problem", plain(error.sentence))
        if self._preview_problem == error.sentence:
            self._show("#preview", "")

    def _refresh_preview(self) -> None:
        self._delay = None
        if not (preview := self._preview):
            return
        values = self.values
        self.set_timer(_PREVIEW_DELAY, self._say_if_slow)

        def previewed(content: RenderableType | KattrError) -> None:
            self._preview_problem = content.sentence if isinstance(content, KattrError) else ""
            if isinstance(content, KattrError):
                content = "" if content.sentence == self._problem else plain(content.sentence, "yellow")
            self._show("#preview", content)

        self._previews.request(lambda: preview(values), previewed, previewed)

    def _say_if_slow(self) -> None:
        if self._previews.busy:
            self._show("#preview", plain("Reading…", "dim"))

    def _show(self, selector: str, content: RenderableType) -> None:
        for widget in self.query(selector).results(Static):
            widget.update(content)
            widget.display = content != ""


class ExportForm(Form[Path]):
    """A form that calls `write` with the path in its `file` field. It asks once before it replaces a file."""

    def __init__(
        self,
        session: Session,
        heading: str,
        fields: Sequence[Field],
        write: Callable[[Path, Values], object],
        advice: RenderableType = "",
    ) -> None:
        super().__init__(session, heading, fields, self._export, "export", (lambda _: advice) if advice else None)
        self._write = write
        self._warned: Path | None = None

    def leave(self, result: Path | None = None) -> None:
        super().leave(result)
        if result:
            tell(self, f"Wrote {result}")

    def _export(self, values: Values) -> Path:
        name = values["file"].strip()
        path = Path(name).expanduser()
        if not name or path.is_dir():
            raise KattrError("Type a name for the file.")
        if path.exists() and path != self._warned:
            self._warned = path
            raise KattrError(f"{path} exists. Press enter again to replace it.")
        self._write(path.resolve(), values)
        return path.resolve()


def _editor(field: Field) -> Any:
    editor: Widget
    hint = printable(field.hint)
    if field.choices:
        editor = Choice(field.choices, field.value)
    elif field.lines > 1:
        editor = TextArea(field.value, compact=True, show_line_numbers=True, placeholder=Content(hint))
        editor.styles.height = field.lines
    else:
        editor = Input(printable(field.value), placeholder=hint, compact=True, select_on_focus=field.is_suggestion)
    if isinstance(editor, Input | TextArea):
        editor.cursor_blink = False  # so that an idle app sends nothing to the terminal
    return editor
