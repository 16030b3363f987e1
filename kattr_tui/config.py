"""The user's config file: default settings, the app's looks, and its keys."""

import difflib
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from kattr.engine.machine.device_names import checked_device
from kattr.engine.records.options import fields_of
from kattr.engine.scoring.settings import CHAT_SETTINGS, Settings
from kattr.prompts.errors import KattrError
from kattr.prompts.saving import save

_SETTINGS = {name: each.default for name, each in fields_of(Settings).items() if name not in CHAT_SETTINGS}
DEFAULTS: dict[str, str | bool] = {
    **_SETTINGS,
    "device": "auto",
    "theme": "",
    "ascii": False,
    "mouse": True,
}
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
KEYS = "keys."


@dataclass(frozen=True)
class Config:
    values: Mapping[str, Any] = field(default_factory=dict)  # only those that the file sets
    keys: Mapping[str, str] = field(default_factory=dict)  # by action

    def get(self, name: str) -> Any:
        return self.values.get(name, DEFAULTS[name])

    @property
    def settings(self) -> dict[str, Any]:
        return {name: self.values[name] for name in _SETTINGS if name in self.values}


def config_path() -> Path:
    return Path(os.environ.get("KATTR_CONFIG") or platformdirs.user_config_path("kattr") / "config.toml").expanduser()


def shown_config_path() -> str:
    return str(config_path()) if config_path().exists() else f"{config_path()} (not written yet)"


def read_config() -> Config:
    with _errors_naming_the_file():
        return _parsed(_text())


def change_config(name: str, value: str | None) -> None:
    """Sets a value, or with None unsets it. The file keeps its comments, and is changed only if the result is valid."""
    import tomlkit  # imported late, since only writing needs it

    name = name.strip().lower()
    text = _text()
    with _errors_naming_the_file():
        _toml(text)
    document = tomlkit.parse(text)
    if not name.startswith(KEYS):
        _check_name(name)
    elif name not in _flattened(_toml(text)):  # an action that is gone can still be unset
        check_app_choices(Config(keys={name.removeprefix(KEYS): ""}))
    _remove(document, name)
    if value is not None:
        *path, last = name.split(".")
        table: Any = document
        for part in path:
            table = table.setdefault(next((each for each in table if each.lower() == part), part), {})
        table[last] = value if name.startswith(KEYS) else _checked(name, value)
    check_app_choices(_parsed(tomlkit.dumps(document)))
    config_path().parent.mkdir(parents=True, exist_ok=True)
    save(config_path(), tomlkit.dumps(document).encode())


def check_app_choices(config: Config) -> None:
    """Checks the keys and the theme. Reading the file does not, so that commands need not import Textual."""
    from textual.theme import BUILTIN_THEMES

    from kattr_tui.keys import checked_keys

    checked_keys(config.keys)
    if config.get("theme") not in ("", *BUILTIN_THEMES):
        raise KattrError(f"There is no theme '{config.get('theme')}'. Use one of {', '.join(BUILTIN_THEMES)}.")


@contextmanager
def _errors_naming_the_file() -> Iterator[None]:
    try:
        yield
    except KattrError as error:
        raise KattrError(f"{config_path()}: {error} 'kattr config edit' opens the file.") from None


def _remove(table: Any, name: str) -> None:
    """Removes a dotted name, in whatever letter case and nesting of tables the file has it."""
    for spelling in list(table):
        if spelling.lower() == name:
            del table[spelling]
        elif name.startswith(f"{spelling.lower()}.") and isinstance(table[spelling], dict):
            _remove(table[spelling], name[len(spelling) + 1 :])


def _text() -> str:
    try:
        return config_path().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise KattrError("It is not UTF-8 text.") from None


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise KattrError(f"It is not valid TOML: {error}.") from None


def _parsed(text: str) -> Config:
    flat = _flattened(_toml(text))
    keys = {name.removeprefix(KEYS): value for name, value in flat.items() if name.startswith(KEYS)}
    return Config(
        {name: _checked(name, value) for name, value in flat.items() if not name.startswith(KEYS)},
        {name: " ".join(map(str, value)) if isinstance(value, list) else str(value) for name, value in keys.items()},
    )


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in table.items():
        path = prefix + name.lower()
        flat |= _flattened(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return flat


def _check_name(name: str) -> None:
    if name not in DEFAULTS:
        close = difflib.get_close_matches(name.rpartition(".")[2], DEFAULTS, 1)
        where = ", above any table" if "." in name else ""
        hint = f"Did you mean '{close[0]}'{where}?" if close else f"Use {', '.join(DEFAULTS)} or keys."
        raise KattrError(f"There is no setting '{name}'. {hint}")


def _checked(name: str, value: Any) -> str | bool:
    _check_name(name)
    text = str(value).strip()
    if isinstance(DEFAULTS[name], bool):
        if text.lower() not in _WORDS:
            raise KattrError(f"{name} is '{text}'; use true or false.")
        return _WORDS[text.lower()]
    if not isinstance(value, str):
        raise KattrError(f"{name} must be text in quotes.")
    if name in _SETTINGS:
        chosen: dict[str, Any] = {name: text if name == "model" else text.lower()}
        return getattr(Settings(**chosen), name)
    return checked_device(text) if name == "device" else text.lower()
