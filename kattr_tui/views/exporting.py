"""The dialog that exports a view."""

from pathlib import Path

from kattr.engine.report.export import FILE_TYPES, Export
from kattr_tui.session import Session
from kattr_tui.views.drawing import Drawing
from kattr_tui.widgets.form import Destination, Field, Form, Values

_WHOLE_VIEW = "the whole view"


def export_form(session: Session, drawing: Drawing) -> Form[Path]:
    request, data, scope, destination = drawing.request, drawing.data, drawing.request.scope, Destination()
    assert data and scope
    panel = data.panels[drawing.panel]

    def export(values: Values) -> Path:
        path, names = destination(values["file"]), tuple(each.name for each in request.sets)
        chosen = None if values["export"] == _WHOLE_VIEW else panel.key
        Export(request.view, names, scope, request.parameters, data, chosen).write(path)
        return path

    fields = [Field("file", f"{request.view.name}.pdf"), Field("export", choices=(_WHOLE_VIEW, "this chart"))]
    advice = f"The name's ending picks the type: {', '.join(FILE_TYPES)}."
    return Form(session, f"Export {request.view.name}", fields, export, "export", lambda values: advice)
