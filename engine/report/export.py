"""A view as CSV, JSON or a figure."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kattr.engine.analysis.data import Panel, Table, ViewData
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.view import View
from kattr.engine.experiments.job import Experiment
from kattr.engine.settings import Settings
from kattr.prompts.display import to_cell
from kattr.prompts.errors import KattrError
from kattr.prompts.saving import save
from kattr.store.models import Scope

FILE_TYPES = ("csv", "json", "svg", "png", "pdf")


@dataclass(frozen=True)
class Export:
    """A view's data with all that produced it. `panel` narrows it to one chart."""

    view: View | Experiment
    sets: tuple[str, ...]
    scope: Scope
    parameters: Parameters
    data: ViewData
    panel: str | None = None

    @property
    def panels(self) -> list[Panel]:
        chosen = [each for each in self.data.panels if self.panel in (None, each.key)]
        if not chosen:
            keys = ", ".join(each.key for each in self.data.panels)
            raise KattrError(f"The {self.view.name} view has no chart '{self.panel}'. It has: {keys}.")
        return chosen

    @property
    def table(self) -> Table:
        return self.panels[0].table() if self.panel else self.data.rows

    def record(self) -> dict[str, Any]:
        return {
            **self.data.summary,
            "view": self.view.name,
            "sets": self.sets,
            **vars(self._settings),
            "revision": self.scope.model.revision,
            "parameters": self._used,
            "missing": self.data.missing,
            "notes": self.data.notes,
            "rows": self.table.records(),
            "charts": {
                each.key: {"title": each.title, "reading": each.reading, "rows": each.table().records()}
                for each in self.panels
            },
        }

    def write(self, path: Path) -> None:
        file_type = check_export_path(path)
        if file_type == "csv":
            save(path, table_csv(self.table).encode())
        elif file_type == "json":
            save(path, json.dumps(self.record(), indent=1, ensure_ascii=False, allow_nan=False).encode())
        else:
            from kattr.engine.report.figures import figure_bytes  # matplotlib is slow to import

            save(path, figure_bytes(self.panels, file_type, self._caption))

    @property
    def _settings(self) -> Settings:
        return Settings.from_spec(self.scope.model.name, self.scope.settings)

    @property
    def _used(self) -> dict[str, Any]:
        return {name: getattr(self.parameters, name) for name in (*self.view.uses, "known_only")}

    @property
    def _caption(self) -> str:
        settings = self._settings
        numbers = [f"{'P' if name == 'p' else name} = {v:g}" for name, v in self._used.items() if name in ("t", "p")]
        flags = [name.replace("_", " ") for name, value in self._used.items() if value is True]
        unscored = [f"{self.data.missing:,} not scored"] if self.data.missing else []
        return " · ".join([settings.model, settings.objective, *numbers, *flags, self.data.caption, *unscored])


def check_export_path(path: Path) -> str:
    """Returns its type."""
    file_type = path.suffix.lower().removeprefix(".")
    if file_type not in FILE_TYPES:
        raise KattrError(f"The file's name should end in {', '.join('.' + each for each in FILE_TYPES)}.")
    if not path.parent.is_dir():
        raise KattrError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    return file_type


def table_csv(table: Table) -> str:
    output = io.StringIO()
    rows: list[list[Any]] = [list(table.columns), *(table.row(index) for index in range(len(table)))]
    csv.writer(output).writerows([to_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return output.getvalue()
