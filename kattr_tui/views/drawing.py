"""Turns the user's choices into the lines of the chart pane. This runs off the UI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rich.text import Text

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import AllWrong, NoSuchFact, NotApplicable, NotCompared, NothingToShow, NotScored
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import READING, listed, missing_prompts
from kattr.engine.export.report import Report
from kattr.engine.lab.lab import Lab
from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.approximation import APPROXIMATE
from kattr.engine.views.view import View
from kattr.prompts.errors import KattrError
from kattr_tui.charts.tokens import MapCursor, with_cursor
from kattr_tui.keys import key
from kattr_tui.text import plain, wrapped
from kattr_tui.views.layout import tile
from kattr_tui.views.overview import front_page
from kattr_tui.views.tokens import map_page

_BAR_CELLS = 16


@dataclass(frozen=True)
class DrawRequest:
    """Everything that decides what the chart pane shows. The pane is redrawn when this changes."""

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
    why_unscored: str = ""  # why the latest run left prompts of these sets unscored
    is_past: bool = False  # whether the sets are a past run's
    words: tuple[int, bool] = (0, False)  # how often neurons' words have arrived, and whether some are on their way
    cursor: MapCursor | None = None


@dataclass(frozen=True)
class Drawing:
    request: DrawRequest
    lines: list[Text]
    report: Report | None = None

    @property
    def data(self) -> ViewData | None:
        return self.report.data if self.report else None

    @property
    def panel(self) -> int:
        return self.request.panel % len(self.data.panels) if self.data else 0


def draw(lab: Lab, request: DrawRequest, on_reading: Callable[[float], None] | None = None) -> Drawing:
    controls = _controls(request.view, request.parameters, request.width)
    try:
        report = lab.draw(request.view, request.sets, request.scope, request.parameters, on_reading)
    except KattrError as error:
        return Drawing(request, [controls, *_empty_state(request, error)])
    data = report.data
    notes = [f"{note} {key('sets.rescore')} rescores." if note == APPROXIMATE else note for note in data.notes]
    if data.missing:
        notes.insert(0, _missing(request, data))
    elif data.words_wanted:
        notes.append("Reading the words…" if request.words[1] else f"{key('sets.run')} has the model add the words.")
    if request.view.across_models and not request.parameters.models:
        notes.append(f"These are all the models that have scores; {key('views.choose_models')} chooses others.")
    if request.parameters.fact:
        notes.insert(0, f"{key('main.back')} goes back to all the facts.")
    width, height, dark = request.width, request.height, request.dark
    panel = request.panel % len(data.panels)
    if request.view.name == "overview" and not panel:
        page = partial(front_page, request.sets[0].name, data, request.is_past, width, dark=dark)
        return Drawing(request, framed([controls], page, notes, width, height), report)
    panels = with_cursor(data.panels, request.cursor)
    page = partial(tile, panels, panel, width, dark=dark, intervals=request.intervals)
    if request.view.by_token and not panel:
        page = partial(map_page, panels[0], panels[1], width, dark=dark)
    return Drawing(request, framed(_heading(controls, data.caption, width), page, notes, width, height), report)


def while_reading(request: DrawRequest, shown: Drawing | None, share: float) -> Drawing:
    """Returns a drawing with a progress bar as its heading. It keeps the old charts if view and sets are the same."""
    done = int(share * _BAR_CELLS)
    bar = ("█" * done + "░" * (_BAR_CELLS - done), "dim")
    heading = Text.assemble((f"{READING} ", "bold"), bar, f" {share:.0%}")
    if shown and (shown.request.view, shown.request.sets) == (request.view, request.sets):
        return replace(shown, lines=[heading, *shown.lines[1:]])
    return Drawing(request, [heading, *centred([(request.view.question, "bold")], request.width, request.height)])


def framed(
    heading: Sequence[Text], page: Callable[[int], list[Text]], notes: Sequence[str], width: int, height: int
) -> list[Text]:
    """Puts a page between a heading and notes. `page` is called with the height that is left."""
    footing = wrapped(" ".join(notes), width, 2 if height < 24 else 3, "yellow") if notes else []
    room = max(0, height - len(heading) - len(footing))
    body = page(room)[:room]
    return [*heading, *body, *[Text()] * (room - len(body)), *footing]


def centred(paragraphs: Sequence[tuple[str, str]], width: int, height: int) -> list[Text]:
    """Centres paragraphs in the pane. Each paragraph is a text and its style."""
    lines = [line for text, style in paragraphs for line in (*wrapped(text, min(width, 70), 4, style), Text())]
    for line in lines:
        line.rstrip()
        line.align("center", width)
    return [Text()] * max(0, (height - len(lines)) // 2 - 1) + lines


def _missing(request: DrawRequest, data: ViewData) -> str:
    amount = missing_prompts(data.missing, data.too_sparse)
    if request.scoring >= set(data.unscored):
        return f"{amount} (scoring…): {listed(data.unscored)}."
    if request.why_unscored:
        return f"{amount}: {listed(data.unscored)}. {request.why_unscored}"
    return f"{amount} (press {key('sets.run')}): {listed(data.unscored)}."


def _heading(controls: Text, caption: str, width: int) -> list[Text]:
    together = Text("  ").join(filter(None, [controls, plain(caption, "dim")]))
    return [together] if together.cell_len <= width or not controls else [controls, plain(caption, "dim")]


def _controls(view: View, parameters: Parameters, width: int) -> Text:
    """Describes the view's parameters in the longest wording that fits the width."""
    flags = {
        "measure": MEASURES[parameters.measure] if parameters.measure != Parameters.measure else "",
        "unequal": "with unequal pairs" if parameters.unequal else "",
        "per_probability": "divided by p" if parameters.per_probability else "",
    }
    extras = [text for name, text in flags.items() if text and name in view.uses]
    if parameters.known_only:
        extras.append("known only")
    t = f"{parameters.t:.2g}" if parameters.absolute else f"{parameters.t:.2f}"
    p = f"{parameters.p:.0%}"
    scale = " as a score" if parameters.absolute else ""
    wordings = (
        (f"threshold ‹{t}›{scale or ' of the top score'}", f"in over P = {p} of prompts"),
        (f"threshold ‹{t}›{scale}", f"in over {p} of prompts"),
        (f"t {t}{scale}", f"P {p}"),
    )
    for wording in wordings:
        used = ", ".join(text for name, text in zip("tp", wording, strict=True) if name in view.uses)
        line = " · ".join(filter(None, [used, *extras]))
        if len(line) <= width:
            break
    return Text(line, "bold")


def _empty_state(request: DrawRequest, error: KattrError) -> list[Text]:
    if isinstance(error, NotScored):
        scoring = request.scoring >= set(error.names)
        advice = "Scoring now. Charts appear as results arrive." if scoring else f"Press {key('sets.run')} to score."
        if request.view.by_token and not scoring:
            advice += f" {key('main.settings')} chooses the baseline: zero, each prompt's twin, or no subject."
        if request.view.across_models and not scoring:
            advice += f" {key('views.choose_models')} chooses the models."
        if request.why_unscored and not scoring:
            advice = request.why_unscored
        elif request.view.of_one_set and not (scoring or request.view.by_token):
            advice += f" Or press {key('main.ask')} to ask about a prompt of your own."
    elif isinstance(error, NotCompared):
        comparing = request.scoring >= {each.name for each in request.sets}
        advice = (
            "Comparing now. Charts appear as results arrive."
            if comparing
            else f"Press {key('sets.run')} to compare them."
        )
    elif isinstance(error, NoSuchFact):
        advice = f"Press {key('main.back')} for all the facts."
    elif isinstance(error, AllWrong):
        advice = f"Press {key('views.known_only')} to count them all the same."
    elif isinstance(error, NotApplicable):
        advice = f"Press {key('main.settings')} to choose one."
    elif isinstance(error, NothingToShow) and request.view.of_one_set:
        advice = f"Move to another set, or press {key('prompts.new')} to write a prompt."
    elif isinstance(error, NothingToShow):
        advice = f"Mark sets or folded groups with {key('sets.mark')}, "
        advice += f"or press {key('sets.examples')} for the built-in examples."
    else:
        advice = f"Press {key('views.per_probability')} to stop dividing." if request.parameters.per_probability else ""
    about = [(request.view.about, "dim")] if isinstance(error, NotScored) else []
    paragraphs = [(request.view.question, "bold"), *about, (str(error), "" if about else "dim"), (advice, "bold")]
    return centred(paragraphs, request.width, request.height)
