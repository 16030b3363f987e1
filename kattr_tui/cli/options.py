"""Options that many verbs share. They may stand before or after the verb."""

import copy
import shlex
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.machine.device_names import checked_device
from kattr.engine.records.options import Field, Numbers, Words, fields_of
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import printable
from kattr_tui.ascii import use_stand_ins
from kattr_tui.config import Config, read_config

if TYPE_CHECKING:
    from kattr.engine.lab import Lab
    from kattr.engine.records.runs import Run

Command = TypeVar("Command", bound=Callable[..., Any])
_METAVARS = {int: "N", float: "X", Numbers: "X[,Y…]"}


class Invocation:
    """The shared options that the user gave, and what follows from them."""

    def __init__(self) -> None:
        self.given: dict[str, Any] = {}

    @property
    def json(self) -> bool:
        return bool(self.given.get("json"))

    @property
    def device(self) -> str:
        return checked_device(self.given.get("device") or self.config.get("device"))

    @cached_property
    def config(self) -> Config:
        return read_config()

    @cached_property
    def default_lab(self) -> "Lab":
        """A Lab on the chosen workspace, with the default settings. `lab` has the user's settings."""
        from kattr.engine.lab import Lab  # imported late, so that the app paints first

        return Lab(self.given.get("workspace"), progress=False)

    @cached_property
    def lab(self) -> "Lab":
        return self.default_lab.with_settings(self.settings, self.device)

    @cached_property
    def settings(self) -> Settings:
        """The settings given as options. The rest come from the run that --run names, or else the config file."""
        if self.unchanged_run:
            return Settings.of(self.unchanged_run)
        if self.past_run:
            return replace(Settings.of(self.past_run), **self.chosen(Settings))
        return Settings(**self.config.settings | self.chosen(Settings))

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(**self.chosen(Parameters))

    @property
    def models(self) -> tuple[str, ...]:
        """The models that --models names, or none if it was not given."""
        if "models" in self.given and not self.parameters.models:
            raise click.UsageError("--models needs at least one model.")
        if "models" in self.given and "model" in self.given:
            raise click.UsageError("Give --model or --models, not both.")
        return self.parameters.models

    @cached_property
    def past_run(self) -> "Run | None":
        """The run named by --run, whose frozen sets and settings replace today's."""
        return self.default_lab.runs.get(self.given["run"]) if "run" in self.given else None

    @cached_property
    def unchanged_run(self) -> "Run | None":
        """The run named by --run, or None if an option changes its settings, so that its scores no longer apply."""
        if self.past_run is None:
            return None
        own = Settings.of(self.past_run)
        chosen = self.chosen(Settings)
        return self.past_run if not chosen or replace(own, **chosen) == own else None

    @cached_property
    def sets_run(self) -> "Run | None":
        """The run named by --run, in a command that takes only its frozen sets."""
        return self.default_lab.runs.get(self.given["sets_of"]) if "sets_of" in self.given else None

    @cached_property
    def working_lab(self) -> "Lab":
        """The Lab for new work. It raises if --run names a run whose edited model is gone."""
        if self.past_run and self.past_run.model == self.settings.model:
            self.lab.workspace.settings_to_repeat(self.past_run)
        return self.lab

    def command_line(
        self, verb: Sequence[str], names: Sequence[str], settings: Settings, usual: Settings | None = None
    ) -> str:
        """Returns a command with these sets and settings, quoted for a shell.

        `usual` are the settings that it would have with no options, if they are not the config file's.
        """
        changed = settings.changes_from(usual or Settings(**self.config.settings))
        if "models" in self.given:
            changed.pop("model", None)
        changed |= {name: self.given[name] for name in ("models", "workspace") if name in self.given}
        options = [word for name, value in changed.items() for word in (f"--{name}", value) if word is not True]
        separator = ["--"] if any(name.startswith("-") for name in names) else []
        return shlex.join(["kattr", *verb, *options, *separator, *names])

    def chosen(self, kind: type) -> dict[str, Any]:
        """Returns the options that the user gave for the fields of a dataclass."""
        return {field.name: self.given[field.name] for field in fields(kind) if field.name in self.given}


def _remember(context: click.Context, parameter: click.Parameter, value: Any) -> None:
    if value is not None and value is not False:
        context.ensure_object(Invocation).given[str(parameter.name)] = value
        if parameter.name == "ascii":
            use_stand_ins(always=True)


def _remember_model(context: click.Context, _parameter: click.Parameter, names: tuple[str, ...]) -> None:
    """Keeps the last --model and warns of earlier ones, since a user may think that all are scored."""
    given = context.ensure_object(Invocation).given
    for name in names:
        if given.get("model", name) != name and not context.resilient_parsing:
            click.echo(
                printable(f"Warning: only the last --model counts, so not {given['model']}. See --models."), sys.stderr
            )
        given["model"] = name


def shared(*names: str, callback: Callable[..., None] = _remember, **details: Any) -> Callable[[Command], Command]:
    """Returns an option whose value goes to `Invocation.given`, not to the command's function."""
    return click.option(*names, expose_value=False, callback=callback, **details)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combines decorators into one, in the order in which they would be written."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


# This must be the innermost decorator. It passes the Invocation as the function's first argument.
workspace_options: Callable[[Any], Any] = together(
    shared(
        "--workspace",
        metavar="DIR",
        help="Where sets, scores and runs are kept. Default: $KATTR_HOME, else your data directory.",
    ),
    shared("--json", is_flag=True, help="Print the result as JSON."),
    shared("--ascii", is_flag=True, help="Print ASCII only."),
    shared("--debug", is_flag=True, help="Show tracebacks."),
    click.make_pass_decorator(Invocation, ensure=True),
)


def option_names(field: Field) -> list[str]:
    """Returns a field's spellings as an option, followed by the name that click gives its value."""
    return [*filter(None, [field.option.flag]), f"--{field.name.replace('_', '-')}", field.name]


def option_details(field: Field) -> dict[str, Any]:
    if field.type is bool:
        return {"help": field.help, "is_flag": True}
    choices = field.option.choices
    metavar = f"[{'|'.join(choices)}]" if choices else field.option.metavar or _METAVARS.get(field.type, "TEXT")

    def complete(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
        return [each for each in choices if each.startswith(typed)]

    return {"help": field.help, "metavar": metavar, "shell_complete": complete, "multiple": field.type == Words}


def setting_options(*names: str, hidden: Collection[str] = ()) -> Callable[[Any], Any]:
    """Returns a decorator that adds options for the named settings, or for all if none is named."""
    options = []
    for name in names or fields_of(Settings):
        field = fields_of(Settings)[name]
        details = option_details(field)
        details["hidden"] = name in hidden
        if name == "model":
            details |= {"multiple": True, "callback": _remember_model}
        options.append(shared(*option_names(field), **details))
    return together(*options)


def reworded(setting: click.Parameter, choices: Sequence[str], default: str) -> click.Option:
    """Returns a setting's option with the help for a command that takes fewer choices, and another default."""
    assert isinstance(setting, click.Option)
    option = copy.copy(setting)
    option.metavar = f"[{'|'.join(choices)}]"
    option.help = f"{fields_of(Settings)[str(setting.name)].option.help} Default: {default}."
    return option


def parameter_options(*names: str) -> Callable[[Any], Any]:
    """Returns a decorator that adds options for the named view parameters, or for all if none is named."""
    known = fields_of(Parameters)
    return together(*(shared(*option_names(known[name]), **option_details(known[name])) for name in names or known))


device_option: Callable[[Any], Any] = shared(
    "--device", metavar="DEVICE", help="auto (default), cpu, cuda, cuda:N, or all for every GPU."
)
selection_options: Callable[[Any], Any] = parameter_options("t", "p", "absolute", "known_only")
models_option: Callable[[Any], Any] = shared(
    "--models", metavar="A,B,…", help="Several models, with commas between. A trainer's folder gives its checkpoints."
)
run_option: Callable[[Any], Any] = shared(
    "--run",
    type=int,
    metavar="RUN",
    help="Use a past run's frozen sets, and its model and settings unless others are given.",
)


export_options: Callable[[Any], Any] = together(
    shared("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write a .csv, .json, .svg, .png or .pdf."),
    shared("--width", metavar="WIDTH", help="The figure's width: column, page, or a length such as 5in or 12cm."),
    shared("--title", metavar="TEXT", help="The figure's title."),
)


sets_of_run_option: Callable[[Any], Any] = shared(
    "--run", "sets_of", type=int, metavar="RUN", help="Take the sets from those that a past or imported run froze."
)
