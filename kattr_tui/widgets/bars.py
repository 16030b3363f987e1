"""The lines at the top and bottom of the main screen."""

from rich.text import Text
from textual.widget import Widget

from kattr.engine.scoring.settings import Settings
from kattr_tui.actions import ACTIONS, BY_ID
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.text import fitted, key_hint, plain


class _Bar(Widget):
    """A line that is redrawn whenever the session changes."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.watch(self, self.refresh)


class StatusBar(_Bar):
    def render(self) -> Text:
        past = self._session.opened
        workers = self._session.snapshot.workers
        settings = self._session.shown_settings
        states = [f"{w.device} {w.memory} {'idle' if w.activity == 'idle' else 'busy'}" for w in workers if w.memory]
        right = plain(f"worker: {', '.join(states) or ('starting' if workers else 'off')} ")
        choices = f"{settings.rule if settings.method == 'ig' else settings.method} · {settings.objective}"
        if settings.chat:
            choices = f"chat · {choices}"
        if settings.by_token:
            choices += f" · {settings.placing}"
        if settings.precision != Settings.precision:
            choices += f" · {settings.precision}"
        title = Text(f" run {past.id}, {key('main.back')} leaves ", "bold reverse") if past else Text(" kattr ", "bold")
        # The caution comes before the model's name, which may fill a narrow screen.
        caution = Text(" approximate ", "black on yellow") if self._session.approximate else Text()
        left = Text.assemble(title, caution, " ", plain(settings.model), "  ", (choices, "dim"))
        return Text.assemble(fitted(left, self.size.width - right.cell_len - 1), " ", right)


class KeyHints(_Bar):
    """The footer, which shows as many of the main keys and the focused pane's keys as fit."""

    pane: str | None = None

    def render(self) -> Text:
        threshold = f"{key('views.lower_t')}{key('views.raise_t')} threshold"
        if self._session.view.by_token:  # the Tokens view has no threshold
            threshold = f"{key('main.trace')} trace"
        views = f"{key('views.previous_view')}{key('views.next_view')} view"
        run, ask, chart, values, test, export = _hints(
            "sets.run", "main.ask", "views.next_chart", "views.table", "main.test", "views.export"
        )
        always = [run, ask, views, threshold, chart, values, test, export]
        own = [
            hint for hint in _hints(*(a.id for a in ACTIONS if a.pane == self.pane and a.hint)) if hint not in always
        ]
        ending = [*_hints("main.history", "main.settings"), "^p commands", *_hints("main.quit", "main.help")]
        by_importance = [ending[-1], *always[:4], ending[0], ending[-2], *own[:1], *always[4:], *own[1:3]]
        by_importance += [*ending[1:-2], *own[3:]]
        while by_importance and len("  ".join(by_importance)) >= self.size.width:
            by_importance.pop()
        hints = [hint for hint in always + own + ending if hint in by_importance]
        return fitted(Text(" ") + Text("  ").join(map(key_hint, hints)), self.size.width)


def _hints(*action_ids: str) -> list[str]:
    return [f"{key(each)} {BY_ID[each].hint}" for each in action_ids]
