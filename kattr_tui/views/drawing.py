"""Turns the user's choices into the lines of the chart pane. This runs off the UI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from kattr.engine.analysis.data import Panel, Table, ViewData
from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.wording import READING, listed, missing_prompts
from kattr.engine.export.report import Report
from kattr.engine.lab.lab import Lab, OtherScores
from kattr.engine.lab.offers import drawable
from kattr.engine.scoring.approximation import APPROXIMATE
from kattr.prompts.errors import KattrError
from kattr_tui.charts.cursor import with_cursor
from kattr_tui.keys import key
from kattr_tui.text import plain
from kattr_tui.views.empty import offer_of, why_empty
from kattr_tui.views.layout import Sheet, centred, sheet_of, tile
from kattr_tui.views.overview import front_page
from kattr_tui.views.request import DrawRequest
from kattr_tui.views.tabs import controls_beside_tabs, controls_of
from kattr_tui.views.tokens import map_page

_BAR_CELLS = 16
_LOWER_SHARES = (5 / 6, 2 / 3, 1 / 2, 1 / 3, 1 / 6, 1 / 30)  # of the threshold


@dataclass(frozen=True)
class Drawing:
    request: DrawRequest
    page: Sheet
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
    try:
        report = lab.draw(request.view, request.sets, request.scope, request.parameters, on_reading)
    except KattrError as error:
        others = _other_scores(lab, request, error.names) if isinstance(error, NotScored) else []
        body = centred(why_empty(request, error, others), width, height)
        return Drawing(request, Sheet((), _about(request, ""), body), others=others)
    data = report.data
    others = _other_scores(lab, request, data.unscored)
    place = request.panel % len(data.panels)

    def page(panels: Sequence[Panel], room: int) -> list[Text]:
        panels = with_cursor(panels, request.cursor)
        if request.view.name == "overview" and not place:
            return front_page(data, request.is_past, width, room, dark)
        if request.view.by_token and not place:
            return map_page(panels[0], panels[1], width, room, dark)
        return tile(panels, place, width, room, dark, request.intervals)

    notes = _notes(request, data, others)
    sheet = sheet_of(data, place, _about(request, data.caption), notes, page, width, height)
    return Drawing(request, sheet, report, others)


def while_reading(request: DrawRequest, shown: Drawing | None, share: float) -> Drawing:
    """Returns a drawing with a progress bar in its heading. It keeps the old charts if view and sets are the same."""
    done = int(share * _BAR_CELLS)
    bar = ("█" * done + "░" * (_BAR_CELLS - done), "dim")
    line = Text.assemble((f"{READING} ", "bold"), bar, f" {share:.0%}")
    if shown and (shown.request.view, shown.request.sets) == (request.view, request.sets):
        return replace(shown, page=replace(shown.page, about=[line]))
    body = centred([(request.view.question, "bold")], request.width, request.height)
    return Drawing(request, Sheet((), [line], body))


def longer_list(lab: Lab, request: DrawRequest, listed: Table, count: int) -> Table:
    """Returns a view's list of neurons at the first lower threshold that gives it `count` of them, or at the lowest."""
    parameters = request.parameters
    found = listed
    for share in _LOWER_SHARES if "t" in request.view.uses else ():
        if len({*found.neurons()}) >= count:
            break
        t = float(f"{parameters.t * share:.2g}")
        data = lab.draw(request.view, request.sets, request.scope, replace(parameters, t=t)).data
        table = next((each for panel in data.panels if (each := panel.table()).key == listed.key), None)
        if table and not data.too_sparse:
            found = replace(table, title=f"{table.title} at threshold {t:g}")
    return found


def _about(request: DrawRequest, caption: str) -> list[Text]:
    """Returns a line with the view's parameters and, if there is room, its sample."""
    if controls_beside_tabs(request) is not None:
        return []
    controls = controls_of(request.view, request.parameters, request.width)
    both = Text("  ").join(filter(None, [controls, plain(caption, "dim")]))
    return [controls if controls and both.cell_len > request.width else both]


def _other_scores(lab: Lab, request: DrawRequest, unscored: Sequence[str]) -> list[OtherScores]:
    """Returns the settings that the view could use, under which the unscored sets have scores."""
    if request.scoring >= set(unscored) or request.is_past or request.view.across_models:
        return []
    found = lab.other_scores(*(each for each in request.sets if each.name in unscored))
    return drawable(request.view, found, lab.settings, replace(request.parameters, models=()))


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
