"""Prints the shell's completion script, and completes the names of sets and edits."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

from kattr.engine.lab.lab import Lab
from kattr.engine.lab.other_hosts import is_at_hand
from kattr.prompts.errors import KattrError
from kattr_tui.cli.options import Invocation, workspace_options
from kattr_tui.cli.output import print_json

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], False))
@workspace_options
def completion(call: Invocation, shell: str) -> None:
    """Print the script that completes commands and set names."""
    kind = get_completion_class(shell)
    assert kind
    script = kind(click.get_current_context().find_root().command, {}, "kattr", "_KATTR_COMPLETE").source()
    if call.json:
        print_json({"script": script})
    else:
        click.echo(script)


def _completer(names: Callable[[Lab], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        call = context.ensure_object(Invocation)
        with suppress(KattrError):
            # A half-typed path must not become a workspace, and completion must not wait for another host.
            if is_at_hand(call.given.get("workspace")):
                # The shell puts a completion on the command line as it stands, so it must need no quoting.
                plain = (name for name in names(call.default_lab) if all(c.isalnum() or c in "-_." for c in name))
                return [name for name in plain if name.startswith(typed)]
        return []

    return complete


complete_sets = _completer(lambda lab: (each.name for each in lab.sets.all()))
complete_edits = _completer(lambda lab: (each.name for each in lab.edits.all()))
