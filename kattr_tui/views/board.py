"""Shows drawn panels, or the current one's values as a table from which neurons can be picked."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from kattr.engine.analysis.data import Panel, Table, TokenMap
from kattr.engine.export.report import Report, table_csv
from kattr.engine.records.models import Model
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.approximation import is_approximate
from kattr.prompts.display import counted
from kattr_tui.background import tell
from kattr_tui.charts.tokens import MapCursor, cell_of
from kattr_tui.clipboard import copy
from kattr_tui.experiments.groups import group_form
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.tables.layout import TableLayout
from kattr_tui.text import cell_text, fitted, plain
from kattr_tui.widgets.dialog import Notice, labelled
from kattr_tui.widgets.rows import Rows, as_strip


class Canvas(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(0, -1)"),
        Binding("down,j", "move(0, 1)"),
        Binding("left,h", "move(-1, 0)"),
        Binding("right,l", "move(1, 0)"),
    ]
    lines: tuple[Text, ...] = ()

    def __init__(self, move_in_map: Callable[[int, int], bool]) -> None:
        super().__init__()
        self._move_in_map = move_in_map

    def action_move(self, layers: int, positions: int) -> None:
        if not self._move_in_map(layers, positions):
            raise SkipAction  # so that the screen gets the key

    def render_line(self, y: int) -> Strip:
        return as_strip(self, self.lines[y] if y < len(self.lines) else Text(), self.size.width)


class Board(Vertical):
    ALLOW_MAXIMIZE = True

    class Inspect(Message):
        def __init__(self, neuron: Neuron) -> None:
            super().__init__()
            self.neuron = neuron

    class OpenFact(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    class CursorMoved(Message):
        """The cursor has moved in a token map, so the map must be drawn again."""

    def __init__(self, session: Session, model_name: str = "", **options: Any) -> None:
        """`model_name` names the model whose neurons are listed. By default that is the shown model."""
        super().__init__(**options)
        self._session = session
        self._model_name = model_name
        self._panels: Sequence[Panel] = ()
        self._place = 0
        self._approximate = False
        self._model: Model | None = None
        self._owners: list[str] | None = None  # the models that the neurons are of, in a view of several
        self._lists_cell = False  # whether a map's table has its cell's neurons, and not its values
        self.map_cursor: MapCursor | None = None

    @property
    def panel(self) -> Panel | None:
        return self._panels[self._place] if self._panels else None

    @property
    def picked(self) -> tuple[Neuron, ...]:
        return self._session.picks.get(self._picked_model, ())

    @property
    def _picked_model(self) -> str:
        return self._model_name or self._session.shown_settings.model

    def compose(self) -> ComposeResult:
        yield Canvas(self.move_in_map)
        yield Static(id="table-heading")
        yield Rows(id="table")

    def show(self, lines: Sequence[Text], report: Report | None, place: int) -> None:
        """Shows drawn lines and keeps their report. The first line is a heading, which also stays above the table."""
        canvas = self.query_one(Canvas)
        self._panels = report.data.panels if report else ()
        self._place = place % max(1, len(self._panels))
        self._approximate = bool(report and is_approximate(report.scope))
        self._model = report.scope.model if report and report.scope else None
        self._owners = None
        if report and not report.of_one_model:
            self._owners = [str(row["model"]) for row in report.rows if row["overlap"] is not None]
        canvas.lines = tuple(lines)
        canvas.refresh()
        self.fill_table()

    def on_descendant_focus(self) -> None:
        self.fill_table()

    on_descendant_blur = on_descendant_focus

    def on_rows_clicked(self) -> None:
        self.action_choose()

    def move_in_map(self, layers: int, positions: int) -> bool:
        """Moves the cursor in the token map. Returns False if no map is shown."""
        grid = self.panel
        if not isinstance(grid, TokenMap):
            return False
        layer, position = cell_of(grid, self.map_cursor)
        layer = max(0, min(layer + layers, len(grid.values) - 1))
        self.map_cursor = MapCursor(grid.labels, layer, max(0, min(position + positions, len(grid.labels) - 1)))
        self.post_message(self.CursorMoved())
        return True

    def action_table(self, of_cell: bool = False) -> None:
        self._lists_cell = of_cell
        self.toggle_class("as-table")
        self.fill_table()
        self.query_one(Rows if self.has_class("as-table") else Canvas).focus()

    def action_choose(self) -> None:
        """Opens the table, or if it is open already, the row under its cursor."""
        table = self._table
        row = self.query_one(Rows).cursor
        if not self.has_class("as-table"):
            self.action_table(of_cell=True)
        elif neuron := table.neuron(row):
            if self._is_of_the_model():
                self.post_message(self.Inspect(neuron))
        elif table.opens and row < len(table):
            self.action_table()
            self.post_message(self.OpenFact(table.columns[table.opens][row]))
        elif row < len(table):
            layout = TableLayout(table)
            texts = [f"{cell:.6g}" if isinstance(cell, float) else cell_text(cell) for cell in layout.cells(row)]
            headers = [each.header for each in layout.formats]
            self.app.push_screen(Notice(table.title, labelled(zip(headers, texts, strict=True))))

    def action_pick(self) -> None:
        rows = self.query_one(Rows)
        picked = self.picked
        if self.has_class("as-table") and (neuron := self._table.neuron(rows.cursor)):
            if not self._is_of_the_model():
                return
            picked = tuple(n for n in picked if n != neuron) if neuron in picked else (*picked, neuron)
            self._session.picks[self._picked_model] = picked
            rows.action_move(1)
            self.fill_table()
        else:
            tell(
                self,
                f"Press {self._key('table')} on a list of neurons, such as the Overview's, and pick them there.",
            )

    def action_save_group(self, picked: Sequence[Neuron] | None = None) -> None:
        def saved(group: NeuronGroup | None) -> None:
            if group:
                tell(self, f"Saved {group.name}. Its name now stands for them; {key('main.groups')} lists the groups.")

        picked = self.picked if picked is None else picked
        lists = (table for table in (self._table, *(each.table() for each in self._panels)) if table.neuron(0))
        listed = next(lists, Table("", "", {}))
        if not (self._model and (picked or len(listed))):
            return tell(self, "There is no list of neurons here to save.")
        if self._is_of_the_model():
            scope = self._session.snapshot.scope
            model = scope.model if scope and self._owners is not None else self._model
            self.app.push_screen(group_form(self._session, model, listed, picked), saved)
        return None

    def action_copy(self) -> None:
        if self.panel:
            copy(self, table_csv(self._table, self._approximate), f"{counted(len(self._table), 'row')} as CSV")

    def _is_of_the_model(self) -> bool:
        """Returns whether the listed neurons belong to the app's model, and tells the user if they do not."""
        if self._owners is None or self._session.shown_settings.model in self._owners:
            return True
        tell(self, f"First choose the model to look into, one of these, with {key('main.settings')}.")
        return False

    def _key(self, name: str) -> str:
        return key(f"{self.id}.{name}")

    @property
    def _table(self) -> Table:
        panel = self.panel
        if isinstance(panel, TokenMap) and panel.neurons is not None and self._lists_cell:
            return panel.neurons_in(*cell_of(panel, self.map_cursor))
        return panel.table() if panel else Table("", "", {})

    def fill_table(self) -> None:
        table = self._table
        as_table = self.has_class("as-table")
        picked = self.picked
        hints = [f"chart {self._place + 1} of {len(self._panels)} ({self._key('next_chart')})"] if self._panels else []
        if table.neuron(0):
            count = f"{key('main.test')} tests {len(picked)}" if picked else f"{self._key('pick')} picks"
            closed = f"{self._key('table')} to inspect or pick"
            hints.insert(0, f"{self._key('choose')} inspects · {count}" if as_table else closed)
        elif table.opens:
            hints.insert(0, f"{self._key('choose')} opens" if as_table else f"{self._key('table')} to open one")
        elif isinstance(self.panel, TokenMap) and not as_table:
            listing = "" if self.panel.neurons is None else f" · {self._key('choose')} lists"
            hints.insert(0, f"arrows move{listing}" if self.has_focus_within else "tab here to move")
        if as_table:
            hints[-1:] = [f"{self._key('table')} goes back"]
        self.border_subtitle = plain(" · ".join(hints))
        if not as_table:
            return
        rows = self.query_one(Rows)
        width = self.content_size.width
        lines = [*self.query_one(Canvas).lines[:1]]
        margin = " " if table.neuron(0) else ""
        layout = TableLayout(table, width - 1 - len(margin), self.app.current_theme.dark)
        if self.panel:
            more = f"  +{counted(layout.hidden, 'column')} ({self._key('choose')})" if layout.hidden else ""
            lines += [
                Text.assemble(plain(table.title, "bold underline"), (more, "dim")),
                Text(margin) + layout.header(),
            ]

        def line(index: int, _width: int) -> Text:
            return Text.assemble(("*", "bold") if table.neuron(index) in picked else margin, layout.row(index))

        empty = "Nothing to list." if self.panel else f"No values yet. Press {self._key('table')} to see why."
        rows.show(len(table), line, empty)
        self.query_one("#table-heading", Static).update(Text("\n").join(fitted(each, width) for each in lines))
