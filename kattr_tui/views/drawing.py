"""Turns the user's choices into the lines of the chart pane. This runs off the UI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rich.text import Text

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.wording import READING, listed, missing_prompts
from kattr.engine.export.report import Report
from kattr.engine.lab.lab import Lab, OtherScores
from kattr.engine.scoring.approximation import APPROXIMATE
from kattr.engine.views.view import View
from kattr.prompts.errors import KattrError
from kattr_tui.charts.tokens import with_cursor
from kattr_tui.keys import key
from kattr_tui.text import plain
from kattr_tui.views.empty import offer_of, why_empty
from kattr_tui.views.layout import answer_lines, centred, framed, tile
from kattr_tui.views.overview import front_page
from kattr_tui.views.request import DrawRequest
from kattr_tui.views.tokens import map_page

_BAR_CELLS = 16


@dataclass(frozen=True)
class Drawing:
    request: DrawRequest
    heading: list[Text]  # its last line has the view's parameters
    body: list[Text]
    report: Report | None = None
    others: Sequence[OtherScores] = ()  # the settings under which the sets have more scores

    @property
    def data(self) -> ViewData | None:
        return self.report.data if self.report else None

    @property
    def panel(self) -> int:
        return self.request.panel % len(self.data.panels) if self.data else 0


def draw(lab: Lab, request: DrawRequest, on_reading: Callable[[float], None] | None = None) -> Drawing:
    width, height, dark = request.width, request.height, request.dark
    controls = _controls(request.view, request.parameters, width)
    try:
        report = lab.draw(request.view, request.sets, request.scope, request.parameters, on_reading)
    except KattrError as error:
        others = _other_scores(lab, request, error.names) if isinstance(error, NotScored) else []
        return Drawing(request, [Text()], centred(why_empty(request, error, others), width, height), others=others)
    data = report.data
    others = _other_scores(lab, request, data.unscored)
    panel = request.panel % len(data.panels)
    about = Text("  ").join(filter(None, [controls, plain(data.caption, "dim")]))
    heading = [
        *answer_lines(data.headline, panel, width, height),
        controls if controls and about.cell_len > width else about,
    ]
    panels = with_cursor(data.panels, request.cursor)
    page = partial(tile, panels, panel, width, dark=dark, intervals=request.intervals)
    if request.view.name == "overview" and not panel:
        page = partial(front_page, data, request.is_past, width, dark=dark)
    elif request.view.by_token and not panel:
        page = partial(map_page, panels[0], panels[1], width, dark=dark)
    body = framed(page, _notes(request, data, others), width, height - len(heading))
    return Drawing(request, heading, body, report, others)


def while_reading(request: DrawRequest, shown: Drawing | None, share: float) -> Drawing:
    """Returns a drawing with a progress bar as its heading. It keeps the old charts if view and sets are the same."""
    done = int(share * _BAR_CELLS)
    bar = ("█" * done + "░" * (_BAR_CELLS - done), "dim")
    line = Text.assemble((f"{READING} ", "bold"), bar, f" {share:.0%}")
    if shown and (shown.request.view, shown.request.sets) == (request.view, request.sets):
        return replace(shown, heading=[*shown.heading[:-1], line])
    return Drawing(request, [line], centred([(request.view.question, "bold")], request.width, request.height))


def _other_scores(lab: Lab, request: DrawRequest, unscored: Sequence[str]) -> list[OtherScores]:
    """Returns the settings that the view could use, under which the unscored sets have scores."""
    if request.scoring >= set(unscored) or request.is_past or request.view.across_models:
        return []
    found = lab.other_scores(*(each for each in request.sets if each.name in unscored))
    return [each for each in found if request.view.settings_for(each.settings) == each.settings]


def _notes(request: DrawRequest, data: ViewData, others: Sequence[OtherScores]) -> list[str]:
    notes = [f"{note} See {key('sets.rescore')}." if note == APPROXIMATE else note for note in data.notes]
    if data.missing:
        notes.insert(0, " ".join(filter(None, [_missing(request, data), offer_of(others)])))
    elif data.words_wanted:
        notes.append("Reading the words…" if request.words[1] else f"{key('sets.run')} has the model add the words.")
    if request.view.across_models and not request.parameters.models:
        notes.append(f"These are all the models that have scores; {key('sets.run')} adds others.")
    if request.parameters.fact:
        notes.insert(0, f"{key('main.back')} goes back to all the facts.")
    return notes


def _missing(request: DrawRequest, data: ViewData) -> str:
    amount = missing_prompts(data.missing, data.too_sparse)
    if request.scoring >= set(data.unscored):
        return f"{amount} (scoring…): {listed(data.unscored)}."
    if request.why_unscored:
        return f"{amount}: {listed(data.unscored)}. {request.why_unscored}"
    return f"{amount} (press {key('sets.run')}): {listed(data.unscored)}."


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
    return Text(line)
