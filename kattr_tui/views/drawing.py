"""From the user's choices to the lines of the chart pane. Runs off the UI thread."""

from dataclasses import dataclass

from rich.text import Text

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.view import NothingToShow, NotScored, View
from kattr.engine.analysis.wording import listed
from kattr.engine.workspace import Workspace
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.store.models import Scope
from kattr.store.sets import StoredSet
from kattr_tui.charts.panel import wrapped
from kattr_tui.text import plain
from kattr_tui.views.layout import tile


@dataclass(frozen=True)
class Request:
    view: View
    sets: tuple[StoredSet, ...]
    scope: Scope | None
    parameters: Parameters
    scoring: frozenset[str]  # the sets that active runs hold
    panel: int
    width: int
    height: int
    dark: bool
    intervals: bool | None


@dataclass(frozen=True)
class Drawing:
    request: Request
    lines: list[Text]
    data: ViewData | None = None

    @property
    def panel(self) -> int:
        return self.request.panel % len(self.data.panels) if self.data else 0


def draw(workspace: Workspace, request: Request) -> Drawing:
    heading = _controls(request.view, request.parameters)
    try:
        data = workspace.view(request.view, request.sets, request.scope, request.parameters)
    except KattrError as error:
        return Drawing(request, [heading, *_empty_state(request, error)])
    heading.append_text(plain(f"{'  ' if heading else ''}{data.caption}", "dim"))
    notes = [*data.notes]
    if data.missing:
        remedy = "scoring…" if request.scoring >= set(data.unscored) else "press r"
        notes.insert(0, f"{counted(data.missing, 'prompt')} not scored ({remedy}): {listed(data.unscored)}.")
    footing = wrapped(" ".join(notes), request.width, 1 if request.height < 22 else 2, "yellow") if notes else []
    room = (request.width, request.height - 1 - len(footing))
    body = tile(data.panels, request.panel % len(data.panels), *room, request.dark, request.intervals)
    return Drawing(request, [heading, *body, *[Text()] * (room[1] - len(body)), *footing], data)


def _controls(view: View, parameters: Parameters) -> Text:
    shown = {
        "t": f"t {parameters.t:.2g} absolute" if parameters.absolute else f"t {parameters.t:.2f}",
        "p": f"P {parameters.p:.0%}",
        "measure": MEASURES[parameters.measure] if parameters.measure != Parameters.measure else "",
        "unequal": "with unequal" * parameters.unequal,
        "per_probability": "÷ p" * parameters.per_probability,
    }
    parts = [text for name, text in shown.items() if text and name in view.uses] + [
        "known only"
    ] * parameters.known_only
    return Text.assemble(("  ".join(parts), "bold"))


def _empty_state(request: Request, error: KattrError) -> list[Text]:
    if isinstance(error, NotScored):
        scoring = request.scoring >= set(error.names)
        advice = "Scoring now. Charts appear as results arrive." if scoring else "Press r to score."
    elif request.parameters.known_only and "wrong" in str(error):
        advice = "Press w to count them all the same."
    elif isinstance(error, NothingToShow):
        advice = "Mark sets with space, or press 0 for the built-in examples."
    else:
        advice = "Press s to stop dividing." if request.parameters.per_probability else ""
    lines = []
    for text, style in ((request.view.question, "bold"), (str(error), "dim"), (advice, "")):
        lines += [*wrapped(text, min(request.width, 70), 4, style), Text()]
    for line in lines:
        line.rstrip()
        line.align("center", request.width)
    return [Text()] * max(0, (request.height - len(lines)) // 2 - 1) + lines
