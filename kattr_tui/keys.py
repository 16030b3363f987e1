"""Which keys each action has, once the config file has had its say. Every hint names its key through this."""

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
    """Replaces any earlier choice."""
    checked = checked_keys(remapped)
    _chosen.clear()
    _chosen.update(checked)


def checked_keys(remapped: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    chosen = {name: tuple(k if len(k) == 1 else k.lower() for k in text.split()) for name, text in remapped.items()}
    for name in chosen:
        if name not in BY_ID:
            close = difflib.get_close_matches(name, BY_ID, 1)
            hint = f"Did you mean '{close[0]}'?" if close else "'kattr config keys' lists them."
            raise KattrError(f"There is no action '{name}'. {hint}")
    for action in ACTIONS:
        if action.gives_way and action.id not in chosen:
            taken = {each for rival in _rivals(action) for each in chosen.get(rival.id, ())}
            chosen[action.id] = tuple(each for each in action.keys.split() if each not in taken)
    for name, keys in chosen.items():
        for each in keys:
            if not _KEY.fullmatch(each) or each in _NAVIGATION:
                raise KattrError(f"'{each}' cannot be the key for {name}. Use one such as b, B, f5 or ctrl+b.")
            for other in _rivals(BY_ID[name]):
                if each in chosen.get(other.id, other.keys.split()) and not _shared_by_default(name, other, each):
                    raise KattrError(f"'{each}' is the key for both {name} and {other.id}. Remap that one too.")
    return chosen


def keys_of(action: Action) -> tuple[str, ...]:
    return _chosen.get(action.id, tuple(action.keys.split()))


def shown_keys(action: Action) -> str:
    return " ".join(_LABELS.get(each, each) for each in keys_of(action))


def key(action_id: str) -> str:
    """For a sentence. An action with no key is in the palette."""
    return next((_LABELS.get(each, each) for each in keys_of(BY_ID[action_id])), "ctrl+p")


def hints_on(screen: str) -> list[str]:
    return [f"{key(action.id)} {action.hint}" for action in actions_on(screen) if action.hint and keys_of(action)]


def action_for(pressed: str, focused_pane: str | None) -> Action | None:
    candidates = [action for action in actions_on("main") if pressed in keys_of(action)]
    own = [action for action in candidates if action.pane == focused_pane]
    return next(iter(own + [action for action in candidates if not action.needs_focus]), None)


def _rivals(action: Action) -> list[Action]:
    return [other for other in ACTIONS if other.screen == action.screen and other != action]


def _shared_by_default(name: str, other: Action, pressed: str) -> bool:
    """Two panes may share a key, as long as that does not take it from an action that had it everywhere."""
    action = BY_ID[name]
    apart = action.pane != other.pane and {action.pane, other.pane} <= set(_FOCUSABLE)
    return apart and (pressed in action.keys.split()) == (pressed in other.keys.split())
