"""`kattr history again`, which takes the options of every job as changes."""

from typing import Any

import click

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.lab.recipes import SCORING_FIELDS
from kattr.engine.records.options import fields_of
from kattr.engine.records.runs import Run
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.cli.exporting import check_export
from kattr_tui.cli.following import conclude
from kattr_tui.cli.jobs import job_options
from kattr_tui.cli.options import (
    Invocation,
    device_option,
    export_options,
    option_details,
    setting_options,
    shared,
    workspace_options,
)
from kattr_tui.cli.output import say
from kattr_tui.cli.reports import conclude_experiment


@click.command()
@click.argument("run_id", metavar="RUN", type=int)
@click.option("--default", "defaults", multiple=True, metavar="NAME", help="Put this option back to its default.")
@click.option("--no-chat", is_flag=True, help="Ask the prompts as plain text.")
@click.option("--keep", **option_details(SCORING_FIELDS["keep"]))
@setting_options()
@shared("--detach", is_flag=True, help="Queue the run and return at once.")
@export_options
@device_option
@workspace_options
def again(call: Invocation, /, run_id: int, defaults: tuple[str, ...], no_chat: bool, **typed: Any) -> None:
    """Run a past run again, as it was or with changes.

    It takes the options of the run's own command too, such as --t, --scale and --seed. That command's arguments are
    options here, such as --sets, --prompt and --name. All else stays as it was, with the run's frozen sets.
    """
    check_export(call)
    past = call.default_lab.runs.get(run_id)
    if "out" in call.given and not past.job:
        raise KattrError(f"Run {past.id} scored prompts, so it has no report to write. 'kattr view' takes --out.")
    changes = _settings_after_verb(call, past) | _typed_choices(typed)
    for name in (*defaults, "chat") if no_chat else defaults:
        field = _field_name(name)
        if changes.get(field) is not None:
            raise click.UsageError(f"Give --{name} or put it back to its default, not both.")
        changes[field] = None
    run = call.lab.runs.again(past, **changes)
    if run.job:
        return conclude_experiment(call, run)
    conclude(call.lab, run, "detach" in call.given, call.json)


def _settings_after_verb(call: Invocation, past: Run) -> dict[str, Any]:
    """Takes the settings out of the call. Those before the command are only defaults, and a run has its own."""
    context = click.get_current_context()
    changes = {}
    for name, value in call.chosen(Settings).items():
        del call.given[name]
        if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            changes[name] = value
        elif fields_of(Settings)[name].read(value) != getattr(Settings.of(past), name):
            say(f"--{name} before the command is only a default. To change run {past.id}, put it after 'again'.")
    return changes


def _typed_choices(typed: dict[str, Any]) -> dict[str, Any]:
    """Returns those that were given. One value stands alone, since one job takes several where another takes one."""
    given = {name: value for name, value in typed.items() if value not in (None, (), False)}
    return {name: value[0] if isinstance(value, tuple) and len(value) == 1 else value for name, value in given.items()}


def _field_name(option: str) -> str:
    """Returns the name behind an option's spelling, as `source` is behind --from."""
    return next((str(each.name) for each in again.params if f"--{option}" in each.opts), option)


def _options_of_jobs() -> list[click.Option]:
    """Returns every experiment's own parameters as options, each once. Its own command's help explains them."""
    options: dict[str | None, click.Option] = {}
    for job in EXPERIMENTS.values():
        for each in click.command()(job_options(job)(lambda call: None)).params:
            is_taken = each.name in options and (isinstance(each, click.Argument) or options[each.name].multiple)
            if is_taken or not each.expose_value:
                continue
            if isinstance(each, click.Option):
                options[each.name] = each
            else:
                options[each.name] = click.Option([f"--{each.name}"], multiple=each.nargs != 1)
            options[each.name].hidden = True
    return [*options.values()]


for _option in again.params:
    if isinstance(_option, click.Option) and _option.name in fields_of(Settings):
        _option.help = fields_of(Settings)[_option.name].option.help  # with no default, since the run's own applies
again.params += _options_of_jobs()
