"""A form whose first field is a path, with a list to pick it from."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

from rich.console import RenderableType
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values
from kattr_tui.widgets.rows import Rows

T = TypeVar("T")


class FileList(Rows):
    """Lists the files and folders whose names begin with what is typed in a path field."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,right", "pick"), Binding("left,backspace", "leave_folder")]

    def __init__(self, field: Input, suffixes: Collection[str]) -> None:
        super().__init__()
        self._field = field
        self._suffixes = suffixes
        self._folder = ""
        self._names = [""]

    def on_mount(self) -> None:
        self.watch(self._field, "value", self._list)

    def on_rows_clicked(self) -> None:
        self.action_pick()

    def action_pick(self) -> None:
        name = self._names[self.cursor]
        if name == "../":
            return self.action_leave_folder()
        self._type(self._folder + name)
        if not name.endswith("/"):
            self._field.focus()

    def action_leave_folder(self) -> None:
        self._type(os.path.normpath(self._folder + "..").rstrip("/") + "/")

    def _type(self, path: str) -> None:
        self._field.value = path
        self._field.cursor_position = len(path)

    def _list(self, typed: str) -> None:
        folder, slash, start = typed.rpartition("/")
        self._folder = folder + slash
        try:
            with os.scandir(Path(self._folder or ".").expanduser()) as entries:
                names = [
                    f"{entry.name}/" if entry.is_dir() else entry.name
                    for entry in entries
                    if entry.name.casefold().startswith(start.casefold())
                    and (start or not entry.name.startswith("."))
                    and (entry.is_dir() or Path(entry.name).suffix.lower() in self._suffixes)
                ]
        except (OSError, RuntimeError, ValueError):  # no such folder, or no such ~user, yet
            names = []
        self._names = ["../", *sorted(names, key=lambda name: (not name.endswith("/"), name.casefold()))]
        self.show(len(self._names), lambda index, width: plain(self._names[index]))
        self.go_to(1)


class FileForm(Form[T]):
    def __init__(
        self,
        session: Session,
        heading: str,
        suffixes: Collection[str],
        options: Sequence[Field],
        submit: Callable[[Values], T],
        preview: Callable[[Values], RenderableType] | None = None,
    ) -> None:
        super().__init__(session, heading, [Field("file", hint="a path"), *options], submit, "import", preview)
        self._suffixes = suffixes

    def row(self, field: Field) -> ComposeResult:
        yield from super().row(field)
        if field.name == "file":
            yield FileList(self.editors["file"], self._suffixes)
