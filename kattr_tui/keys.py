"""Each action's keys: its defaults, or those in the config file. Every hint gets its key from here."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

from kattr.prompts.errors import KattrError
from kattr_tui.actions import ACTIONS, BY_ID, DIALOGS, Action

_KEY = re.compile(
    r"[!-+\--~]|((ctrl|alt|shift)\+)+([a-z0-9]|left|right|up|down)|f([1-9]|1[0-2])"
    r"|left|right|space|enter|escape|backspace|delete|insert"
)
_NAVIGATION = ("j", "k", "g", "G", "ctrl+u", "ctrl+d", "ctrl+p", "ctrl+q", "ctrl+c", "ctrl+i", "ctrl+m", "ctrl+h")
_FOCUSABLE = ("sets", "prompts", "views", "runs")
_LABELS = {"left": "←", "right": "→", "shift+left": "shift←", "shift+right": "shift→", "escape": "esc"}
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
            raise KattrError(f"There is no action '{name}'. {hint} The changelog lists those that were renamed.")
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
    """Returns what to press, for a sentence: the action's key, or else the way to it through the menu."""
    keys = keys_of(BY_ID[action_id])
    return _LABELS.get(keys[0], keys[0]) if keys else menu_path(action_id)


def menu_path(action_id: str) -> str:
    """Returns the way to an action that works whichever pane has the focus."""
    action = BY_ID[action_id]
    return f"{key('main.menu')} › {action.things.split()[0]} › {action.label}" if action.things else "ctrl+p"


def hints_of(actions: Iterable[Action]) -> dict[str, str]:
    """Returns the keys of those actions that have some, by their hint. Actions with one hint share an entry."""
    keys: dict[str, dict[str, None]] = {}
    for action in filter(keys_of, actions):
        keys.setdefault(action.hint or action.label.lower(), {})[key(action.id)] = None
    return {hint: " ".join(own) for hint, own in keys.items()}


def action_for(pressed: str, actions: Iterable[Action], focused: Sequence[str]) -> Action | None:
    """Returns the one of these actions that a key stands for. The `focused` owners have the first say, in order."""
    candidates = [action for action in actions if pressed in keys_of(action)]
    own = [action for owner in focused for action in candidates if action.owner == owner]
    others = [action for action in candidates if not action.needs_focus]
    return next(iter(own + others), None)


def _may_share(action: Action, other: Action, pressed: str) -> bool:
    """Returns whether two actions may have one key. Two panes' actions may if both or neither had it by default."""
    owners = {action.owner, other.owner}
    if len(owners) == 1:
        return action == other
    if owners & set(DIALOGS):  # a dialog's own key goes first there, and means nothing elsewhere
        return True
    return owners <= set(_FOCUSABLE) and (pressed in action.keys.split()) == (pressed in other.keys.split())
