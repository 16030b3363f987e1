"""Handles the options --out, --width and --title."""

from kattr.engine.export.layout import Layout
from kattr.engine.export.report import Report, check_export_path
from kattr.prompts.errors import KattrError
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.output import say


def check_export(call: Invocation) -> None:
    """Raises if the export options are wrong, so that a command fails before it does any work."""
    given = call.given
    is_figure = "out" in given and check_export_path(given["out"]) not in ("csv", "json")
    if ("width" in given or "title" in given) and not is_figure:
        raise KattrError("--width and --title are for a figure. Add --out with a .pdf, .svg or .png file.")
    Layout.of(given.get("width"), given.get("title"))


def export(call: Invocation, report: Report) -> None:
    if out := call.given.get("out"):
        report.save(out, width=call.given.get("width"), title=call.given.get("title"))
        say(f"Wrote {out}")
