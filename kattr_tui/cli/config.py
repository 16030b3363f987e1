import click

from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json, print_line, print_listing, print_rows
from kattr_tui.config import (
    DEFAULTS,
    KEYS,
    change_config,
    check_app_choices,
    config_path,
    read_config,
    shown_config_path,
)
from kattr_tui.editor import run_editor


@click.group(invoke_without_command=True)
@workspace_options
def config(call: Invocation) -> None:
    """Show the config file's settings, or change them."""
    if not click.get_current_context().invoked_subcommand:
        _print(call)


@config.command("set")
@click.argument("name")
@click.argument("value")
@workspace_options
def set_value(call: Invocation, name: str, value: str) -> None:
    """Set a default, such as model, or a key, such as keys.sets.run."""
    change_config(name, value)
    _print(call)


@config.command()
@click.argument("name")
@workspace_options
def unset(call: Invocation, name: str) -> None:
    """Go back to kattr's own default."""
    change_config(name, None)
    _print(call)


@config.command()
@workspace_options
def edit(call: Invocation) -> None:
    """Open the file in $EDITOR, and then check it."""
    config_path().parent.mkdir(parents=True, exist_ok=True)
    run_editor(config_path())
    _print(call)


@config.command()
@workspace_options
def keys(call: Invocation) -> None:
    """List the app's actions and their keys."""
    from kattr_tui.actions import ACTIONS
    from kattr_tui.keys import keys_of, use_keys

    use_keys(read_config().keys)
    rows = [{"action": action.id, "keys": " ".join(keys_of(action)), "does": action.title} for action in ACTIONS]
    print_listing(call.json, "keys", rows)


def _print(call: Invocation) -> None:
    found = read_config()
    check_app_choices(found)
    values = {name: found.get(name) for name in DEFAULTS}
    if call.json:
        return print_json({"path": str(config_path()), "settings": values, "keys": found.keys})
    print_line(shown_config_path())
    rows = [
        {"name": name, "value": str(value).lower() if isinstance(value, bool) else value}
        for name, value in values.items()
    ]
    rows += [{"name": KEYS + name, "value": value} for name, value in found.keys.items()]
    defaults = DEFAULTS.keys() - found.values.keys()
    print_rows([row | {"from": "default" if row["name"] in defaults else "the file"} for row in rows])
