"""A command for each experiment that has no verb of its own, with an option for each of its spec's choices."""

from typing import Any

import click
import msgspec

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.experiment import Experiment
from kattr_tui.cli.completion import complete_sets
from kattr_tui.cli.options import Invocation
from kattr_tui.cli.reports import report_options, run_experiment

_WITH_VERB = {"intervention", "faithfulness", "comparison", "update", "erase", "inspection", "trace", "circuit"}
_WITH_VERB |= {"scan", "activations", "select", "generate"}
WITHOUT_VERB = {name: each for name, each in EXPERIMENTS.items() if name not in _WITH_VERB}


def command_for(experiment: Experiment[Any]) -> click.Command:
    @click.command(experiment.name, help=experiment.spec.__doc__)
    @click.argument("names", metavar="SET...", nargs=-1, required=True, shell_complete=complete_sets)
    @report_options
    def command(call: Invocation, names: tuple[str, ...], **choices: Any) -> None:
        run_experiment(call, experiment.spec.of(**choices), names)

    for each in msgspec.structs.fields(experiment.spec):
        if each.name in experiment.spec.choices():
            default: dict[str, Any] = {"required": True} if each.required else {"default": each.default}
            option = f"--{each.name.replace('_', '-')}"
            command.params.append(click.Option([option], type=each.type, is_flag=each.type is bool or None, **default))
    return command
