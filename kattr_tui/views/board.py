"""Shows drawn panels, or the current one's values as a table from which neurons can be picked."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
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

from kattr.engine.analysis.data import Graph, Panel, Table, TokenMap
from kattr.engine.export.report import Report, table_csv
from kattr.engine.records.neuron_groups import NeuronGroup
from kattr.engine.records.options import Neurons, Units
from kattr.engine.records.space import Neuron, Unit, only_neurons
from kattr.engine.scoring.approximation import is_approximate
from kattr.prompts.display import counted
from kattr_tui.background import tell
from kattr_tui.charts.cursor import Cursor, cell_of, moved, unit_under
from kattr_tui.clipboard import copy
from kattr_tui.experiments.groups import group_form, say_picked
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.tables.layout import TableLayout
from kattr_tui.text import cell_text, fitted, plain
from kattr_tui.views.exporting import export_form
from kattr_tui.views.layout import Sheet
from kattr_tui.widgets.dialog import Notice, labelled
from kattr_tui.widgets.menu import Entry
from kattr_tui.widgets.rows import Rows, as_strip


class Canvas(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(0, -1)"),
        Binding("down,j", "move(0, 1)"),
        Binding("left", "move(-1, 0)"),
        Binding("right", "move(1, 0)"),
    ]
    lines: tuple[Text, ...] = ()

    def __init__(self, move_cursor: Callable[[int, int], bool]) -> None:
        super().__init__()
        self._move_cursor = move_cursor

    def action_move(self, across: int, down: int) -> None:
        if not self._move_cursor(across, down):
            raise SkipAction  # so that the screen gets the key

    def render_line(self, y: int) -> Strip:
        return as_strip(self, self.lines[y] if y < len(self.lines) else Text(), self.size.width)


class Board(Vertical):
    ALLOW_MAXIMIZE = True

    class Inspect(Message):
        def __init__(self, neuron: Unit) -> None:
            super().__init__()
            self.neuron = neuron

    class OpenFact(Message):
        def __init__(self, name: str) -> None:
            super().__init__()
            self.name = name

    class Changed(Message):
        """Another chart is chosen, or the cursor has moved in one, so the board must be drawn again."""

    def __init__(self, session: Session, model_name: str = "", **options: Any) -> None:
        """`model_name` names the model whose neurons are listed. By default that is the shown model."""
        super().__init__(**options)
        self._session = session
        self._model_name = model_name
        self._report: Report | None = None
        self._about: Sequence[Text] = ()
        self._shown_place = 0
        self.place = 0  # of the chosen chart, which is shown once it is drawn
        self._own_neurons: Units = ()
        self._picked_before: Neurons = ()
        self._owners: list[str] | None = None  # the models that the neurons are of, in a view of several
        self._lists_cell = False  # whether a map's table has its cell's neurons, and not its values
        self.cursor: Cursor = None

    @property
    def panel(self) -> Panel | None:
        return self._panels[self._shown_place] if self._panels else None

    @property
    def unit_in_focus(self) -> Unit | None:
        """The neuron or the head under the cursor, in a table or in a chart."""
        if self.has_class("as-table"):
            return self._table.unit(self.query_one(Rows).cursor)
        return unit_under(self.panel, self.cursor)

    @property
    def picked(self) -> tuple[Neuron, ...]:
        return self._session.picks.get(self._picked_model, ())

    @property
    def own_neurons(self) -> Units:
        """The neurons that the report is about, until the user picks others in it."""
        return self._own_neurons if self.picked == self._picked_before else ()

    @own_neurons.setter
    def own_neurons(self, neurons: Units) -> None:
        self._own_neurons = neurons
        self._picked_before = self.picked

    @property
    def _picked_model(self) -> str:
        return self._model_name or self._session.shown_settings.model

    def compose(self) -> ComposeResult:
        yield Canvas(self.move_cursor)
        yield Static(id="table-heading")
        yield Rows(id="table")

    def show(self, sheet: Sheet, report: Report | None, place: int) -> None:
        """Shows drawn lines and keeps their report."""
        canvas = self.query_one(Canvas)
        self._report = report
        self._about = sheet.about
        self._shown_place = place % max(1, len(self._panels))
        self._owners = None
        if report and not report.of_one_model:
            self._owners = [str(row["model"]) for row in report.rows if row["overlap"] is not None]
        canvas.lines = (*sheet.answer, *sheet.about, *sheet.body)
        canvas.refresh()
        if not report and self.has_class("as-table"):  # the canvas says why there is nothing
            self.remove_class("as-table")
            if self.has_focus_within:
                canvas.focus()
        self.fill_table()

    def neurons_in_focus(self, insist: bool, one: bool = False) -> Units:
        """Returns the picked neurons. With none, `insist` gives the cursor's, or else all that are listed."""
        listed: Sequence[Unit] = ()
        if insist and self._lists_the_models_neurons:
            in_focus = self.unit_in_focus
            if in_focus and (one or isinstance(in_focus, str)):  # Heads are never among the picked.
                return (in_focus,)
            listed = [in_focus] if in_focus else self._list_of_neurons.neurons()
        chosen: Sequence[Unit] = self.picked or listed
        return tuple(dict.fromkeys(chosen))[: 1 if one else None]

    def chart_entries(self) -> list[Entry]:
        """Returns an entry of the menu for each chart, by its title."""
        return [
            Entry(str(place + 1) if place < 9 else "", panel.title, "", partial(self.go_to_chart, place))
            for place, panel in enumerate(self._panels if len(self._panels) > 1 else ())
        ]

    def go_to_chart(self, place: int) -> None:
        self.place = place
        self.post_message(self.Changed())

    def action_step(self, panels: int) -> None:
        self.go_to_chart(self.place + panels)

    def action_notes(self) -> None:
        if report := self._report:
            reading = [self.panel.reading] if self.panel else []
            texts = [report.headline, *reading, report.heading, *report.notes]
            self.app.push_screen(Notice("The answer and notes", Text("\n\n").join(map(plain, filter(None, texts)))))

    def action_export(self) -> None:
        if self._report and self._report.scope:
            self.app.push_screen(export_form(self._session, self._report, self._shown_place))
        else:
            tell(self, "There is no chart to export yet.")

    def on_descendant_focus(self) -> None:
        self.fill_table()

    on_descendant_blur = on_descendant_focus

    def on_rows_clicked(self) -> None:
        self.action_choose()

    def move_cursor(self, across: int, down: int) -> bool:
        """Returns False if the chart has no cursor."""
        if cursor := moved(self.panel, self.cursor, across, down):
            self.cursor = cursor
            self.post_message(self.Changed())
        return bool(cursor)

    def action_table(self, of_cell: bool = False) -> None:
        if not self._report:
            return
        self._lists_cell = of_cell
        self.toggle_class("as-table")
        self.fill_table()
        self.query_one(Rows if self.has_class("as-table") else Canvas).focus()

    def action_choose(self) -> None:
        """Inspects what is under the cursor. Otherwise it opens the table, or the row of one that is open."""
        table = self._table
        row = self.query_one(Rows).cursor
        if unit := self.unit_in_focus:
            if self._is_of_the_model():
                self.post_message(self.Inspect(unit))
        elif not self.has_class("as-table"):
            self.action_table(of_cell=True)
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
            self._pick(picked)
            rows.action_move(1)
            self.fill_table()
        else:
            tell(
                self,
                f"Press {key('views.table')} on a list of neurons, such as the Overview's, and pick them there.",
            )

    def action_save_group(self) -> None:
        def saved(group: NeuronGroup | None) -> None:
            if group:
                self._session.picked_group = group
                self._pick(group.neurons)
                self.fill_table()
                say_picked(self, f"Saved {group.name}, and picked its {counted(len(group.neurons), 'neuron')}.")

        picked = only_neurons(self.own_neurons) or self.picked
        listed = self._list_of_neurons
        scope = self._report and self._report.scope
        if not (scope and (picked or len(listed))):
            tell(self, "There is no list of neurons here to save.")
        elif self._is_of_the_model():
            if self._owners is not None:
                scope = self._session.snapshot.scope or scope
            self.app.push_screen(group_form(self._session, scope.model, listed, picked, self.lengthener(listed)), saved)

    def lengthener(self, listed: Table) -> Callable[[int], Table]:
        """Returns what makes the list longer, off the UI thread. A report's list is all that there is."""
        return lambda count: listed

    def action_copy(self) -> None:
        if self._report:
            copy(
                self,
                table_csv(self._table, is_approximate(self._report.scope)),
                f"{counted(len(self._table), 'row')} as CSV",
            )

    def _pick(self, neurons: Neurons) -> None:
        self._session.update(picks=self._session.picks | {self._picked_model: neurons})

    def _is_of_the_model(self) -> bool:
        """Returns whether the listed neurons belong to the app's model, and tells the user if they do not."""
        if not self._lists_the_models_neurons:
            tell(self, f"First choose the model to look into, one of these, with {key('main.settings')}.")
        return self._lists_the_models_neurons

    @property
    def _lists_the_models_neurons(self) -> bool:
        return self._owners is None or self._session.shown_settings.model in self._owners

    @property
    def _panels(self) -> Sequence[Panel]:
        return self._report.data.panels if self._report else ()

    @property
    def _list_of_neurons(self) -> Table:
        """The current chart's list of neurons, or else the first chart's that has one."""
        tables = chain([self._table], (each.table() for each in self._panels))
        return next((table for table in tables if table.neuron(0)), Table("", "", {}))

    @property
    def _table(self) -> Table:
        panel = self.panel
        if isinstance(panel, TokenMap) and panel.neurons is not None and self._lists_cell:
            return panel.neurons_in(*cell_of(panel, self.cursor))
        return panel.table() if panel else Table("", "", {})

    def fill_table(self) -> None:
        table = self._table
        self.border_subtitle = plain(" · ".join(self._hints(table)))
        if not self.has_class("as-table"):
            return
        picked = self.picked
        width = self.content_size.width
        lines = [*self._about]
        margin = " " if table.neuron(0) else ""
        layout = TableLayout(table, width - 1 - len(margin), self.app.current_theme.dark)
        if self.panel:
            more = f"  +{counted(layout.hidden, 'column')} ({key('views.choose')})" if layout.hidden else ""
            lines += [
                Text.assemble(plain(table.title, "bold underline"), (more, "dim")),
                Text(margin) + layout.header(),
            ]

        def line(index: int, _width: int) -> Text:
            return Text.assemble(("*", "bold") if table.neuron(index) in picked else margin, layout.row(index))

        self.query_one(Rows).show(len(table), line, "Nothing to list.")
        self.query_one("#table-heading", Static).update(Text("\n").join(fitted(each, width) for each in lines))

    def _hints(self, table: Table) -> list[str]:
        values, choose = key("views.table"), key("views.choose")
        if self.has_class("as-table"):
            on_row = [f"{choose} inspects", f"{key('views.pick')} picks"] if table.neuron(0) else [f"{choose} opens"]
            return [*on_row, f"{values} goes back"]
        hints = []
        if table.neuron(0):
            hints.append(f"{values} lists")
        elif table.opens:
            hints.append(f"{values} to open one")
        elif isinstance(self.panel, Graph | TokenMap):
            listing = f" · {choose} inspects" if self.unit_in_focus else ""
            if isinstance(self.panel, TokenMap) and self.panel.neurons is not None:
                listing = f" · {choose} lists"
            hints.append(f"arrows move{listing}" if self.has_focus_within else "tab here to move")
        if len(self._panels) > 1:
            following = self._panels[(self._shown_place + 1) % len(self._panels)]
            hints.append(f"{key('views.next_chart')} next: {following.title}")
        return hints
