"""Builds a job's command from its spec, with an argument or an option for each field."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import click

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.inspection.spec import PreparedInspection
from kattr.engine.experiments.job import Job
from kattr.engine.lab.jobs import CheckedJob
from kattr.engine.records.options import Field, Neurons, OtherSet, Sets, Texts, fields_of
from kattr.engine.records.space import are_heads
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted
from kattr_tui.cli.advice import offers
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.exporting import check_export
from kattr_tui.cli.following import follow
from kattr_tui.cli.inspecting import scores_to_inspect
from kattr_tui.cli.options import (
    Invocation,
    device_option,
    export_options,
    option_details,
    option_names,
    reworded,
    run_option,
    setting_options,
    shared,
    together,
    workspace_options,
)
from kattr_tui.cli.output import say
from kattr_tui.cli.reports import conclude_experiment
from kattr_tui.progress import describe_memory, describe_time

_SECONDS_WORTH_SAYING = 60
_METAVARS = {Neurons: "LAYER:INDEX", Sets: "SET", OtherSet: "SET", Texts: "FILE|SET"}
# A comparison tries every method, and only at the answer from zero.
_OF_NO_USE = {"comparison": ("method", "at", "baseline")}


def experiment_commands(group: str = "") -> dict[str, click.Command]:
    """Builds the top-level commands, or those of a group such as `edit`. Jobs with one name differ by a flag."""
    by_name: dict[str, dict[str, Job[Any]]] = {}
    for job in EXPERIMENTS.values():
        words, _, flag = job.verb.partition(" --")
        own_group, _, name = words.rpartition(" ")
        if own_group == group:
            by_name.setdefault(name, {})[flag] = job
    return {name: _command(name, by_flag) for name, by_flag in by_name.items()}


def job_options(*jobs: Job[Any], after_own: Sequence[Callable[[Any], Any]] = ()) -> Callable[[Any], Any]:
    """Adds the jobs' options to a command, whose function gets each field's text under the field's name."""
    fields = {name: field for job in reversed(jobs) for name, field in job.spec.fields().items()}
    in_order = dict.fromkeys(name for job in jobs for name in job.spec.fields())
    own = [parameter for name in in_order for parameter in _parameters(fields[name])]
    settings = setting_options(*jobs[0].settings, hidden=[*jobs[0].fixed, *_OF_NO_USE.get(jobs[0].name, ())])
    return together(*own, *after_own, settings, device_option, workspace_options)


def checked(call: Invocation, job: Job[Any], typed: dict[str, Any]) -> CheckedJob:
    choices = {name: value for name, value in typed.items() if value not in (None, (), False)}
    # The Lab has these already. They are named again so that the job refuses one that it would override.
    settings = {
        name: value for name, value in call.chosen(Settings).items() if name in job.settings and name != "model"
    }
    return call.working_lab.check(job, (), choices | settings, call.past_run)


def errand_result(call: Invocation, job: Job[Any], typed: dict[str, Any]) -> Any:
    handle = checked(call, job, typed).start()
    follow(call.lab, handle.run)
    return handle.result()


def _command(name: str, by_flag: dict[str, Job[Any]]) -> click.Command:
    usual = by_flag[""]
    flags = [click.option(f"--{flag}", is_flag=True, help=job.summary) for flag, job in by_flag.items() if flag]
    detach = shared("--detach", is_flag=True, help="Queue it and return at once.")

    @click.command(name, help=usual.spec.__doc__)
    @together(*flags)
    @job_options(*by_flag.values(), after_own=(export_options, detach, run_option))
    def command(call: Invocation, /, **typed: Any) -> None:
        chosen = [job for flag, job in by_flag.items() if flag and typed.pop(flag)]
        check_export(call)
        job = checked(call, chosen[0] if chosen else usual, typed)
        expected = job.estimate()
        if expected and (expected.memory_bytes or expected.seconds > _SECONDS_WORTH_SAYING):
            prompts = counted(expected.prompts, "prompt")
            say(f"Estimate: {describe_time(expected)} for {prompts}. --limit takes fewer.{describe_memory(expected)}")
        run = job.start().run
        conclude_experiment(call, run)
        if isinstance(prepared := job.job.spec_from(run.job), PreparedInspection) and not are_heads(prepared.neurons):
            say(*offers(call, scores_to_inspect(call.lab, prepared, job.spec.subjects)))

    command.params = [_as_adapted(usual, each) for each in command.params]
    return command


def _as_adapted(job: Job[Any], option: click.Parameter) -> click.Parameter:
    """Returns a setting's option with the job's own default and choices, if the job changes that default."""
    name = str(option.name)
    if name not in ("method", "objective", "baseline"):
        return option
    with_twins, without = (getattr(job.adapt(Settings(), has_twins), name) for has_twins in (True, False))
    if with_twins == getattr(Settings, name):
        return option
    choices = [each for each in fields_of(Settings)[name].option.choices if _keeps(job, name, each)]
    default = with_twins if with_twins == without else f"{with_twins} if the sets have twins, else {without}"
    return reworded(option, choices, default)


def _keeps(job: Job[Any], name: str, value: Any) -> bool:
    asked = replace(Settings(), **job.fixed, **{name: value})
    return any(getattr(job.adapt(asked, has_twins), name) == value for has_twins in (True, False))


def _parameters(field: Field) -> Iterator[Callable[[Any], Any]]:
    """Yields a field's click parameters. They keep the typed text, so that only the Lab decides what is valid."""
    option = field.option
    metavar = option.metavar or _METAVARS.get(field.type, "")
    complete = complete_sets if field.type in (Sets, OtherSet) else None
    if option.argument:
        shown = metavar or field.name.upper()
        shown = shown if field.is_required else f"[{shown}]"
        if field.takes_the_rest:
            yield click.argument(field.name, metavar=f"{shown}...", nargs=-1, shell_complete=complete)
        else:
            yield click.argument(field.name, metavar=shown, required=False, shell_complete=complete)
        return
    for preset in option.presets:
        yield click.option(f"--{preset.name.replace('_', '-')}", is_flag=True, help=preset.help)
    if field.default is not True:  # a flag can only turn its field on
        details = option_details(field)
        if field.type in _METAVARS:
            details |= {"metavar": metavar, "shell_complete": complete, "multiple": field.type != OtherSet}
        yield click.option(*option_names(field), **details)
