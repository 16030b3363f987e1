"""What to do about missing scores: compute them, or use those that exist under other settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import click

from kattr.engine.analysis.errors import NotCompared, NotScored
from kattr.engine.lab.offers import OtherScores, offer_lines
from kattr.engine.records.options import fields_of
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr_tui.cli.options import Invocation

# `Invocation.command_line` writes these itself.
_WRITTEN_ANEW = {*fields_of(Settings), "models", "workspace"}


def scoring_advice(call: Invocation, names: Sequence[str], too_sparse: bool) -> str:
    """Returns a sentence with the command that would score the named sets."""
    if call.unchanged_run and not (too_sparse or call.models):
        return f"To score: kattr history again {call.unchanged_run.id}"
    verb = ["run", "--keep", "all"] if too_sparse else ["run"]
    if call.past_run:
        verb += ["--run", str(call.past_run.id)]
    return f"To score: {call.command_line(verb, names, call.settings)}"


@contextmanager
def adding_scoring_advice(
    call: Invocation, sets: Sequence[StoredSet], find: Callable[[], list[OtherScores]] | None = None
) -> Iterator[None]:
    """Adds the commands to run to any error about missing scores or a missing comparison."""
    find = find or partial(call.lab.other_scores, *sets)
    try:
        yield
    except NotScored as error:
        advised = KattrError(f"{error} {scoring_advice(call, error.names, error.too_sparse)}")
        for line in offers(call, find()):
            advised.add_note(line)
        raise advised from None
    except NotCompared as error:
        command = call.command_line(["compare"], [each.name for each in sets], call.settings)
        raise KattrError(f"{error} To do so: {command}") from None


def offers(call: Invocation, found: Sequence[OtherScores]) -> list[str]:
    """Returns lines that offer the running command again, under the settings of other scores."""
    usual = Settings.of(call.past_run) if call.past_run else None
    if usual and usual.chat:  # no option turns a run's chat off
        found = [each for each in found if each.settings.chat]
    context = click.get_current_context()
    arguments, options = _as_typed(call, context)
    if any(each.startswith("-") for each in arguments):  # those must come last, after "--"
        command = partial(call.command_line, [*_names_of(context), *options], arguments)
    else:
        command = partial(call.command_line, [*_names_of(context), *arguments, *options], [])
    return offer_lines([(each, command(each.settings, usual)) for each in found])


def offers_to_list(call: Invocation, stored: StoredSet) -> list[str]:
    """Returns lines that offer `kattr neurons`, for a command that has saved something and so cannot be repeated."""
    found = call.lab.other_scores(stored)
    return offer_lines([(each, call.command_line(["neurons"], [stored.name], each.settings)) for each in found])


def _as_typed(call: Invocation, context: click.Context) -> tuple[list[str], list[str]]:
    """Returns a command's arguments, and its options but for the settings."""
    arguments = []
    options = []
    for parameter in context.command.params:
        if parameter.name in _WRITTEN_ANEW:
            continue
        for value in _given_values(call, context, parameter):
            if isinstance(parameter, click.Argument):
                arguments.append(str(value))
            elif value is True:
                options.append(parameter.opts[0])
            else:
                options += [parameter.opts[0], str(value)]
    return arguments, options


def _names_of(context: click.Context) -> list[str]:
    return [*_names_of(context.parent), str(context.info_name)] if context.parent else []


def _given_values(call: Invocation, context: click.Context, parameter: click.Parameter) -> Sequence[object]:
    name = str(parameter.name)
    if not parameter.expose_value:
        return [call.given[name]] if name in call.given else []
    if context.get_parameter_source(name) != click.core.ParameterSource.COMMANDLINE:
        return []
    value = context.params[name]
    return value if isinstance(value, tuple) else [value]
