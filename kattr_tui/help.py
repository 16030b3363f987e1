"""The help page."""

from rich.console import Group, RenderableType
from rich.text import Text

from kattr_tui.actions import ACTIONS, PANE_TITLES
from kattr_tui.keys import key, keys_of, shown_keys
from kattr_tui.widgets.dialog import labelled

_KEY_COLUMN = 9
_INTRODUCTION = (
    "Mark sets with {mark}, score them with {run}, and the charts follow. A score is a neuron's influence on the "
    "answer, which is not proof that the fact is stored there. A prompt selects the neurons above t times its "
    "highest score; a fact keeps those that more than P of its prompts select."
)
_NAVIGATION = (
    ("tab", "Go to the next pane"),
    ("↑↓ j k", "Move in a list; g and G go to its ends"),
    ("ctrl+p", "Search all commands, and change the theme"),
)


def help_page() -> RenderableType:
    parts: list[RenderableType] = [Text(_INTRODUCTION.format(mark=key("sets.mark"), run=key("sets.run")))]
    for pane, title in PANE_TITLES.items():
        rows = [(shown_keys(action), action.title) for action in ACTIONS if action.pane == pane and keys_of(action)]
        rows += _NAVIGATION if pane == "main" else ()
        parts += [Text(f"\n{title}", "bold underline"), labelled(((k.ljust(_KEY_COLUMN), t) for k, t in rows), "bold")]
    return Group(*parts)
