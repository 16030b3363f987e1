"""Gives a screen its keys, which are known only once the config file is read."""

from textual.binding import Binding
from textual.screen import Screen

from kattr_tui.actions import actions_on
from kattr_tui.keys import keys_of


def bind_actions(screen: Screen, name: str) -> None:
    """Binds a screen's keys to its actions. The main screen routes each key itself, since its panes share some."""
    calls = {each: action.method for action in actions_on(name) for each in keys_of(action)}
    bindings = [Binding(each, f"key({each!r})" if name == "main" else call) for each, call in calls.items()]
    for binding in Binding.make_bindings(bindings):
        # Textual's keymap cannot move a key that several actions share, and screens have no public `bind`.
        screen._bindings.key_to_bindings[binding.key] = [binding]  # noqa: SLF001
