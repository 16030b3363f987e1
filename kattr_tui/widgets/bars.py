"""The lines at the top and bottom of the main screen."""

from rich.text import Text
from textual.widget import Widget

from kattr.prompts.display import counted
from kattr_tui.acting import Acting
from kattr_tui.actions import BY_ID
from kattr_tui.keys import hints_of, key, keys_of
from kattr_tui.session import Session
from kattr_tui.text import fitted, key_hint, plain

# In the order in which they are shown. A narrow footer drops the last ones, but never the help.
_HINTED = (
    *("sets.run", "main.menu", "main.ask", "sets.new", "sets.import", "main.settings", "main.history"),
    *("views.previous_view", "views.next_view", "main.quit", "views.save_group", "main.generate", "main.test"),
    *("views.lower_t", "views.raise_t", "views.export", "sets.mark", "views.table", "main.zoom"),
)


class _Bar(Widget):
    """A line that is redrawn whenever the session changes."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def on_mount(self) -> None:
        self._session.watch(self, self.refresh)


class StatusBar(_Bar):
    def render(self) -> Text:
        session = self._session
        workers = session.snapshot.workers
        settings = session.shown_settings
        states = [f"{w.device} {w.memory} {'idle' if w.activity == 'idle' else 'busy'}" for w in workers if w.memory]
        right = plain(f"{', '.join(states) or ('worker starting' if workers else '')} ")
        if session.picked:
            picked = f" {counted(len(session.picked), 'neuron')} picked, {key('main.back')} drops "
            right = Text.assemble((picked, "reverse"), " ", right if self.size.width >= 120 else "")
        title = Text(" kattr ", "bold")
        if past := session.opened:
            title = Text(f" run {past.id}, {key('main.back')} leaves ", "bold reverse")
        # The caution comes before the model's name, which may fill a narrow screen.
        caution = Text(" approximate ", "black on yellow") if session.approximate else Text()
        room = self.size.width - right.cell_len - 1
        for name in (settings.model, settings.model.rpartition("/")[2]):
            left = Text.assemble(title, caution, " ", plain(name), "  ", plain(settings.unusual, "dim"))
            if left.cell_len <= room:
                break
        return Text.assemble(fitted(left, room), " ", right)


class KeyHints(_Bar):
    """The footer. Where the focused pane has another use for a key, it says that one."""

    def render(self) -> Text:
        screen = self.screen
        assert isinstance(screen, Acting)
        keys = [each for name in _HINTED for each in keys_of(BY_ID[name])[:1]]
        hints = [key_hint(own, hint) for hint, own in hints_of(filter(None, map(screen.action_of, keys))).items()]
        ending = key_hint(key("main.help"), "help")
        while hints and Text("  ").join([*hints, ending]).cell_len >= self.size.width:
            hints.pop()
        return fitted(Text(" ") + Text("  ").join([*hints, ending]), self.size.width)
