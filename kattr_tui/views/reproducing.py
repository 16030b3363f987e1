"""`kattr reproduce` inside the app: a dialog, an ordinary run, and then the verdicts."""

from pathlib import Path

from rich.console import Group
from textual.widget import Widget

from kattr.engine.paper import reproduction
from kattr.engine.records.runs import UNFINISHED, Run
from kattr.prompts.errors import KattrError
from kattr_tui.background import Background, tell
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.views.verdicts import verdict_table
from kattr_tui.widgets.dialog import Notice
from kattr_tui.widgets.form import Field, Form, Values

_BUILT_IN = "(built-in)"
_MARKED = "the marked sets"
_ADVICE = (
    "Scores what is missing, then writes a report with all twelve figures and a verdict on each claim. "
    "If you quit first, the run goes on; ask again later for the report."
)


class Reproducer(Widget):
    """An invisible widget that starts a reproduction, and shows the verdicts when its run ends."""

    def __init__(self, session: Session) -> None:
        super().__init__(id="reproducer")
        self.display = False
        self._session = session
        self._writer = Background(self, latest_only=False)
        self._awaited: dict[int, reproduction.Plan] = {}

    def on_mount(self) -> None:
        self._session.watch(self, self._report_on_ended_runs)

    def action_reproduce(self) -> None:
        session = self._session
        grammatical = [each.name for each in session.snapshot.sets if each.kind == "grammatical"]
        marked = tuple(each.name for each in session.marked)
        fields = [
            Field("size", choices=("quick", "full")),
            Field("pairs", choices=(_BUILT_IN, *grammatical)),
            Field("languages", choices=(_BUILT_IN, _MARKED) if marked else (_BUILT_IN,)),
            Field("folder", reproduction.DEFAULT_FOLDER),
        ]

        def start(values: Values) -> tuple[Run, reproduction.Plan]:
            agreement = None if values["pairs"] == _BUILT_IN else values["pairs"]
            folder = Path(values["folder"]).expanduser().resolve()
            languages = marked if values["languages"] == _MARKED else ()
            plan = reproduction.Plan(folder, values["size"] == "quick", agreement, languages=languages)
            return session.lab.runs.start_reproduction(plan), plan

        def started(result: tuple[Run, reproduction.Plan] | None) -> None:
            if result:
                self._awaited[result[0].id] = result[1]
                self._report_on_ended_runs()

        self.app.push_screen(
            Form(session, "Test the paper's claims", fields, start, "start", lambda _: _ADVICE), started
        )

    def _report_on_ended_runs(self) -> None:
        for run_id in list(self._awaited):
            try:
                run = self._session.lab.runs.get(run_id)
            except KattrError:  # it was deleted
                del self._awaited[run_id]
                continue
            if run.state not in UNFINISHED:
                self._write(run, self._awaited.pop(run_id))

    def _write(self, run: Run, plan: reproduction.Plan) -> None:
        if run.state == "done":
            tell(self, "Drawing the report…")
            self._writer.request(lambda: self._session.lab.runs.end_reproduction(plan, run), self._show)

    def _show(self, reproduced: reproduction.Reproduction) -> None:
        self.app.clear_notifications()
        body = Group(plain(f"Wrote {reproduced.page}"), "", verdict_table(reproduced.verdicts))
        self.app.push_screen(Notice("The paper's claims", body))
