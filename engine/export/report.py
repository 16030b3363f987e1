"""What a view or an experiment shows, as rows, a file, a figure or a notebook's output."""

import csv
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kattr.engine.analysis.data import Cell, Graph, Panel, Table, ViewData, is_picture
from kattr.engine.analysis.wording import missing_prompts
from kattr.engine.export import neuronpedia
from kattr.engine.export.layout import Layout
from kattr.engine.export.notebook import notebook_html
from kattr.engine.records.models import Scope
from kattr.engine.records.space import Unit, neuron_names
from kattr.engine.scoring.approximation import is_approximate
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import to_cell
from kattr.prompts.errors import KattrError
from kattr.prompts.saving import save

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SYMBOLS = {"t": "threshold = {:g}", "p": "in over {:.0%} of prompts"}
_NEURONS_NAMED = 20
FILE_TYPES = ("csv", "json", "svg", "png", "pdf")


@dataclass(frozen=True, repr=False)
class Report:
    name: str  # of the view, or the kind of experiment
    data: ViewData
    sets: tuple[str, ...] = ()
    scope: Scope | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)  # those that it depends on
    run: int | None = None  # of an experiment
    chart: str | None = None  # if it is narrowed to one
    of_one_model: bool = True  # if not, its scope tells only the settings
    of_scores: bool = True
    picked: tuple[Unit, ...] = ()  # the neurons or heads that the user named

    @property
    def headline(self) -> str:
        """The answer to the report's question, in a sentence or two."""
        return " ".join(self.data.headline)

    @property
    def rows(self) -> list[dict[str, Cell]]:
        """The report's main numbers."""
        return self.table.records()

    @property
    def charts(self) -> dict[str, list[dict[str, Cell]]]:
        """The rows of each chart and table, by its key."""
        return {each.key: each.table().records() for each in self.panels}

    @property
    def summary(self) -> dict[str, Any]:
        return dict(self.data.summary)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.data.missing:
            return self.data.notes
        return (*self.data.notes, f"{missing_prompts(self.data.missing, self.data.too_sparse)}, and left out.")

    @property
    def panels(self) -> list[Panel]:
        chosen = [each for each in self.data.panels if self.chart in (None, each.key)]
        if not chosen:
            keys = ", ".join(each.key for each in self.data.panels)
            raise KattrError(f"The {self.name} view has no chart '{self.chart}'. It has: {keys}.")
        return chosen

    @property
    def table(self) -> Table:
        return self.panels[0].table() if self.chart else self.data.rows

    @property
    def heading(self) -> str:
        """The sample and the model, as a line for a screen."""
        if self.scope and self.of_one_model:
            return f"{self.data.caption} · {self.scope.model.name}"
        return self.data.caption

    @property
    def has_figure(self) -> bool:
        return any(map(is_picture, self.panels))

    def only(self, chart: str | None) -> "Report":
        return replace(self, chart=chart)

    def figure(self, *, width: float | str | None = None, title: str | None = None) -> "Figure":
        """`width` is "column", "page", inches, or text such as "12cm"."""
        from kattr.engine.export.figures import draw_figure  # matplotlib is slow to import

        return draw_figure(self.panels, Layout.of(width, title), self._caption)

    def save(self, path: str | os.PathLike[str], *, width: float | str | None = None, title: str | None = None) -> None:
        """`width` and `title` are for a figure."""
        path = Path(path).expanduser()
        file_type = check_export_path(path)
        if path.name.lower().endswith(neuronpedia.ENDING):
            save(path, _json(self._for_neuronpedia(path.name[: -len(neuronpedia.ENDING)])))
        elif file_type == "csv":
            save(path, table_csv(self.table, is_approximate(self.scope)).encode())
        elif file_type == "json":
            save(path, _json(self.record()))
        else:
            save(path, self._picture(file_type, Layout.of(width, title)))

    def record(self) -> dict[str, Any]:
        """The whole report as plain values, for JSON."""
        origin = {**vars(self._settings(self.scope)), "revision": self.scope.model.revision} if self.scope else {}
        if not self.of_one_model:
            del origin["model"], origin["revision"]
        return {
            "headline": list(self.data.headline),
            **self.data.summary,
            "view": self.name,
            "sets": self.sets,
            **origin,
            "approximate": is_approximate(self.scope),
            "parameters": dict(self.parameters),
            **({"picked": self.picked} if self.picked else {}),
            "missing": self.data.missing,
            "notes": self.data.notes,
            "rows": self.rows,
            "charts": {
                each.key: {"title": each.title, "reading": each.reading, "rows": each.table().records()}
                for each in self.panels
            },
        }

    def __repr__(self) -> str:
        readings = [each.reading for each in self.panels[:1]]
        lines = [*self.data.headline, f"<Report {self.name}: {self._caption}>", *readings, *self.notes]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        from kattr.engine.export.figures import pictures_among

        columns = min(2, len(pictures_among(self.panels)))
        picture = self._picture("png", Layout(), dpi=260) if columns else None
        return notebook_html(self.headline, self._caption, picture, columns, self.panels, self.notes)

    def _for_neuronpedia(self, name: str) -> dict[str, Any]:
        graph = next((each for each in self.data.panels if isinstance(each, Graph)), None)
        if not (graph and self.scope):
            raise KattrError(f"Only a graph can be written as a {neuronpedia.ENDING} file.")
        return neuronpedia.neuronpedia_record(graph, self.scope.model.name, name)

    def _picture(self, file_type: str, layout: Layout, dpi: int = 300) -> bytes:
        from kattr.engine.export.figures import figure_bytes

        return figure_bytes(self.panels, file_type, layout, self._caption, dpi)

    @staticmethod
    def _settings(scope: Scope) -> Settings:
        return Settings.from_text(scope.model.name, scope.settings)

    @property
    def _caption(self) -> str:
        parts = [self.scope.model.name] if self.scope and self.of_one_model else []
        if self.scope:
            settings = self._settings(self.scope)
            method = f" by {settings.method}" if settings.method != Settings.method else ""
            scores = "activations" if settings.method == "activation" else f"scores of the {settings.objective}{method}"
            if settings.chat:
                parts.append("in a chat")
            if self.of_scores:
                parts.append(scores)
        if self.scope and self.scope.by_token:
            parts.append(self._settings(self.scope).placing)
        if is_approximate(self.scope):
            parts.append("approximate")
        parts += [label.format(self.parameters[name]) for name, label in _SYMBOLS.items() if name in self.parameters]
        parts += [name.replace("_", " ") for name, value in self.parameters.items() if value is True]
        names = neuron_names(self.picked[:_NEURONS_NAMED])
        if len(self.picked) > _NEURONS_NAMED:
            names += f" and {len(self.picked) - _NEURONS_NAMED:,} more"
        if names not in self.data.caption:
            parts.append(names)
        parts.append(self.data.caption)
        if self.data.missing:
            parts.append(f"{self.data.missing:,} not scored")
        return " · ".join(parts)


def _json(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False).encode()


def check_export_path(path: Path) -> str:
    """The type of file that the path names, such as `pdf`."""
    file_type = path.suffix.lower().removeprefix(".")
    if file_type not in FILE_TYPES:
        raise KattrError(f"The file's name should end in {', '.join('.' + each for each in FILE_TYPES)}.")
    if not path.parent.is_dir():
        raise KattrError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    return file_type


def table_csv(table: Table, approximate: bool = False) -> str:
    """A CSV has no caption, so `approximate` is said in a last column."""
    output = io.StringIO()
    rows: list[list[Any]] = [list(table.columns), *(table.row(index) for index in range(len(table)))]
    if approximate:
        rows = [[*rows[0], "approximate"], *([*row, True] for row in rows[1:])]
    csv.writer(output).writerows([to_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return output.getvalue()
