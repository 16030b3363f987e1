"""What the chart pane is asked to draw."""

from dataclasses import dataclass

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.engine.views.view import View
from kattr_tui.charts.cursor import Cursor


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
    cursor: Cursor = None
    selection: tuple[str, ...] = ()  # the sets that scoring would take
    examples: tuple[str, ...] = ()  # the view's own, unless they are marked already
    ended: float = 0  # when the latest run ended, which may have left scores under other settings
