"""The `kattr` command. Each verb is a module, imported only when it is used."""

import importlib
import os
import sys
from typing import Any

import click

from kattr.engine.records.options import fields_of
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import printable
from kattr.prompts.errors import KattrError, explained
from kattr_tui.ascii import use_stand_ins
from kattr_tui.cli.examples import EXAMPLES
from kattr_tui.cli.help_pages import complete_help, example_epilog, write_sections
from kattr_tui.cli.options import Invocation, device_option, setting_options, workspace_options
from kattr_tui.config import check_app_choices

VERBS = {
    "attribute": "attribute",
    "try": "trial",
    "sets": "sets",
    "run": "run",
    "status": "status",
    "wait": "wait",
    "pause": "run_control",
    "resume": "run_control",
    "cancel": "run_control",
    "retry": "run_control",
    "worker": "worker",
    "models": "models",
    "neurons": "neurons",
    "view": "view",
    "groups": "groups",
    "edit": "edit",
    "reproduce": "reproduce",
    "history": "history",
    "gc": "gc",
    "doctor": "doctor",
    "config": "config",
    "completion": "completion",
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from kattr_tui.cli.jobs import experiment_commands

        return [*VERBS, *experiment_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = _imported(cmd_name)
        if command:
            complete_help(command, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = {name: command for name in self.list_commands(ctx) if (command := self.get_command(ctx, name))}
        write_sections(commands, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", sys.stderr)
            ctx.exit(130)
        except BrokenPipeError:
            # Python flushes stdout once more on exit, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except Exception as error:
            if ctx.ensure_object(Invocation).given.get("debug"):
                raise
            for line in (f"Error: {explained(error).sentence}", *getattr(explained(error), "__notes__", ())):
                click.echo(printable(line), sys.stderr)
            ctx.exit(2)


def _imported(name: str) -> click.Command | None:
    if name not in VERBS:
        from kattr_tui.cli.jobs import experiment_commands

        return experiment_commands().get(name)
    defined = vars(importlib.import_module(f"kattr_tui.cli.{VERBS[name]}")).values()
    return next(each for each in defined if isinstance(each, click.Command) and each.name == name)


@click.group(
    cls=Verbs,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=example_epilog(EXAMPLES[""]),
)
@click.version_option(package_name="kattr", prog_name="kattr")
@setting_options(hidden=fields_of(Settings).keys() - {"model"})
@device_option
@workspace_options
def main(call: Invocation) -> None:
    """See which feed-forward neurons of a transformer carry a fact.

    With no command, opens the terminal app. 'kattr COMMAND --help' has a command's options. Its settings, such as
    --rule or --chat, may also stand before it, or be given to the app.
    """
    verb = click.get_current_context().invoked_subcommand
    # `config` and `doctor` must work with a broken config file, since users mend it with them.
    ascii_only = bool(call.given.get("ascii")) or (verb not in ("config", "doctor") and call.config.get("ascii"))
    use_stand_ins(ascii_only, keep_widths=verb is None)
    if verb is None:
        _open_app(call)


def _open_app(call: Invocation) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise KattrError("The app needs a terminal (with ssh, add -t). 'kattr --help' lists the commands.")
    from kattr_tui.app import KattrApp

    def open_session(app: KattrApp) -> Any:
        from kattr_tui.error_log import log_to
        from kattr_tui.keys import use_keys
        from kattr_tui.session import CHOICES, Session

        check_app_choices(call.config)
        use_keys(call.config.keys)
        # The app starts with what was last chosen in it, unless the command says otherwise.
        call.given = call.default_lab.store.preferences.get(CHOICES, {}) | call.given
        log_to(call.default_lab.store.folder)
        return Session(app, call.default_lab, call.settings, call.device)

    app = KattrApp(open_session, call.config.get("theme"))
    if problem := app.run(mouse=call.config.get("mouse")) or app.crash:
        raise problem
    click.get_current_context().exit(app.return_code or 0)
