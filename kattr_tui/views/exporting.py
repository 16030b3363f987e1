"""The dialog that exports a view or a report."""

from pathlib import Path

from kattr.engine.analysis.data import Graph
from kattr.engine.export.neuronpedia import ENDING
from kattr.engine.export.report import FILE_TYPES, Report
from kattr_tui.session import Session
from kattr_tui.widgets.form import ExportForm, Field, Form, Values

_WHOLE_VIEW = "the whole view"


def export_form(session: Session, whole: Report, panel: int) -> Form[Path]:
    name = whole.name

    def export(path: Path, values: Values) -> None:
        chosen = whole.only(None if values["export"] == _WHOLE_VIEW else whole.data.panels[panel].key)
        chosen.save(path, width=values["width"], title=values["title"])

    fields = [
        Field("file", f"{name}.{'pdf' if whole.has_figure else 'csv'}", is_suggestion=True),
        Field("export", choices=(_WHOLE_VIEW, "this chart")),
        Field("width", hint="of a figure: column, page, or such as 12cm"),
        Field("title", hint="of a figure; optional"),
    ]
    advice = f"The name's ending picks the type: {', '.join(FILE_TYPES)}."
    if isinstance(whole.data.panels[0], Graph):
        advice += f" With {ENDING}, it is one prompt's graph for Neuronpedia."
    return ExportForm(session, f"Export {name}", fields, export, advice)
