"""Each action's keys: its defaults, or those in the config file. Every hint gets its key from here."""

import difflib
import re
from collections.abc import Mapping

from kattr.prompts.errors import KattrError
from kattr_tui.actions import ACTIONS, BY_ID, Action, actions_on

_KEY = re.compile(
    r"[!-+\--~]|((ctrl|alt|shift)\+)+([a-z0-9]|left|right|up|down)|f([1-9]|1[0-2])"
    r"|left|right|space|enter|escape|backspace|delete|insert"
)
_NAVIGATION = ("j", "k", "g", "G", "ctrl+u", "ctrl+d", "ctrl+p", "ctrl+q", "ctrl+c", "ctrl+i", "ctrl+m", "ctrl+h")
_FOCUSABLE = ("sets", "prompts", "views", "runs")
_LABELS = {"left": "←", "right": "→", "shift+left": "shift ←", "shift+right": "shift →", "escape": "esc"}
_chosen: dict[str, tuple[str, ...]] = {}


def use_keys(remapped: Mapping[str, str]) -> None:
    """Makes these the app's keys, in place of any earlier choice."""
    checked = checked_keys(remapped)
    _chosen.clear()
    _chosen.update(checked)


def checked_keys(remapped: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Returns every action's keys. A key that the user gives to one action is removed from the others' defaults."""
    chosen = {name: tuple(k if len(k) == 1 else k.lower() for k in text.split()) for name, text in remapped.items()}
    for name in chosen:
        if name not in BY_ID:
            close = difflib.get_close_matches(name, BY_ID, 1)
            hint = f"Did you mean '{close[0]}'?" if close else "'kattr config keys' lists them."
            raise KattrError(f"There is no action '{name}'. {hint}")
    keys = {action.id: tuple(action.keys.split()) for action in ACTIONS} | chosen
    for name, own in chosen.items():
        for pressed in own:
            if not _KEY.fullmatch(pressed) or pressed in _NAVIGATION:
                raise KattrError(f"'{pressed}' cannot be the key for {name}. Use one such as b, B, f5 or ctrl+b.")
            for other in ACTIONS:
                if pressed in keys[other.id] and not _may_share(BY_ID[name], other, pressed):
                    if other.id in chosen:
                        raise KattrError(f"'{pressed}' is the key for both {name} and {other.id}. Change one of them.")
                    keys[other.id] = tuple(each for each in keys[other.id] if each != pressed)
    return keys


def keys_of(action: Action) -> tuple[str, ...]:
    return _chosen.get(action.id, tuple(action.keys.split()))


def shown_keys(action: Action) -> str:
    return " ".join(_LABELS.get(each, each) for each in keys_of(action))


def key(action_id: str) -> str:
    """Returns the key to name in a sentence. For an action with no key, that is the key of the palette."""
    return next((_LABELS.get(each, each) for each in keys_of(BY_ID[action_id])), "ctrl+p")


def hints_on(screen: str) -> list[str]:
    return [f"{key(action.id)} {action.hint}" for action in actions_on(screen) if action.hint and keys_of(action)]


def action_for(pressed: str, focused_pane: str | None) -> Action | None:
    """Returns the action for a key on the main screen, preferring the focused pane's."""
    candidates = [action for action in actions_on("main") if pressed in keys_of(action)]
    own = [action for action in candidates if action.pane == focused_pane]
    return next(iter(own + [action for action in candidates if not action.needs_focus]), None)


def _may_share(action: Action, other: Action, pressed: str) -> bool:
    """Returns whether two actions may have one key. Two panes' actions may if both or neither had it by default."""
    if action == other or action.screen != other.screen:
        return True
    apart = action.pane != other.pane and {action.pane, other.pane} <= set(_FOCUSABLE)
    return apart and (pressed in action.keys.split()) == (pressed in other.keys.split())
