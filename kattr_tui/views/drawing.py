"""From the user's choices to the lines of the chart pane. Runs off the UI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import AllWrong, NotApplicable, NotCompared, NothingToShow, NotScored
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import READING, listed, missing_prompts
from kattr.engine.export.report import Report
from kattr.engine.lab.lab import Lab
from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.approximation import APPROXIMATE
from kattr.engine.views.view import View
from kattr.prompts.errors import KattrError
from kattr_tui.charts.panel import wrapped
from kattr_tui.keys import key
from kattr_tui.text import plain
from kattr_tui.views.layout import tile

_BAR_CELLS = 16


@dataclass(frozen=True)
class Picture:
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
    experiments: tuple[tuple[int, int], ...] = ()  # the runs that the view may show, and how far each has come


@dataclass(frozen=True)
class Drawing:
    request: Picture
    lines: list[Text]
    report: Report | None = None

    @property
    def data(self) -> ViewData | None:
        return self.report.data if self.report else None

    @property
    def panel(self) -> int:
        return self.request.panel % len(self.data.panels) if self.data else 0


def draw(lab: Lab, request: Picture, on_reading: Callable[[float], None] | None = None) -> Drawing:
    heading = _controls(request.view, request.parameters)
    try:
        report = lab.draw(request.view, request.sets, request.scope, request.parameters, on_reading)
    except KattrError as error:
        return Drawing(request, [heading, *_empty_state(request, error)])
    data = report.data
    heading.append_text(plain(f"{'  ' if heading else ''}{data.caption}", "dim"))
    notes = [f"{note} {key('sets.rescore')} rescores." if note == APPROXIMATE else note for note in data.notes]
    if data.missing:
        remedy = "scoring…" if request.scoring >= set(data.unscored) else f"press {key('sets.run')}"
        notes.insert(0, f"{missing_prompts(data.missing, data.too_sparse)} ({remedy}): {listed(data.unscored)}.")
    size = (request.width, request.height)
    return Drawing(request, framed(heading, data, notes, request.panel, *size, request.dark, request.intervals), report)


def while_reading(request: Picture, shown: Drawing | None, share: float) -> Drawing:
    """The progress takes the heading's place. Charts of the same view and sets stay, as when a run adds results."""
    done = int(share * _BAR_CELLS)
    bar = ("█" * done + "░" * (_BAR_CELLS - done), "dim")
    heading = Text.assemble((f"{READING} ", "bold"), bar, f" {share:.0%}")
    if shown and (shown.request.view, shown.request.sets) == (request.view, request.sets):
        return replace(shown, lines=[heading, *shown.lines[1:]])
    return Drawing(request, [heading, *centred([(request.view.question, "bold")], request.width, request.height)])


def framed(
    heading: Text,
    data: ViewData,
    notes: Sequence[str],
    panel: int,
    width: int,
    height: int,
    dark: bool,
    intervals: bool | None,
) -> list[Text]:
    """The page of panels that holds the current one, between a heading and the notes."""
    footing = wrapped(" ".join(notes), width, 1 if height < 20 else 2, "yellow") if notes else []
    room = height - 1 - len(footing)
    body = tile(data.panels, panel % len(data.panels), width, room, dark, intervals)
    return [heading, *body, *[Text()] * (room - len(body)), *footing]


def centred(paragraphs: Sequence[tuple[str, str]], width: int, height: int) -> list[Text]:
    """Each paragraph is a text and its style."""
    lines = [line for text, style in paragraphs for line in (*wrapped(text, min(width, 70), 4, style), Text())]
    for line in lines:
        line.rstrip()
        line.align("center", width)
    return [Text()] * max(0, (height - len(lines)) // 2 - 1) + lines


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


def _empty_state(request: Picture, error: KattrError) -> list[Text]:
    if isinstance(error, NotScored):
        scoring = request.scoring >= set(error.names)
        advice = "Scoring now. Charts appear as results arrive." if scoring else f"Press {key('sets.run')} to score."
    elif isinstance(error, NotCompared):
        comparing = request.scoring >= {each.name for each in request.sets}
        advice = (
            "Comparing now. Charts appear as results arrive."
            if comparing
            else f"Press {key('sets.run')} to compare them."
        )
    elif isinstance(error, AllWrong):
        advice = f"Press {key('views.known_only')} to count them all the same."
    elif isinstance(error, NotApplicable):
        advice = f"Press {key('main.settings')} to choose one."
    elif isinstance(error, NothingToShow):
        advice = f"Mark sets with {key('sets.mark')}, or press {key('sets.examples')} for the built-in examples."
    else:
        advice = f"Press {key('views.per_probability')} to stop dividing." if request.parameters.per_probability else ""
    return centred([(request.view.question, "bold"), (str(error), "dim"), (advice, "")], request.width, request.height)
