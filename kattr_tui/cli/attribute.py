from contextlib import suppress
from pathlib import Path

import click
import numpy as np

from kattr.engine.analysis.selection import Levels, prompt_levels
from kattr.engine.trial import end_trial, start_trial
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, make_item
from kattr_tui.cli.following import exit_for, follow
from kattr_tui.cli.options import Invocation, device_option, settings_options, threshold_options, workspace_options
from kattr_tui.cli.output import print_facts, print_json, print_line, print_rows, say
from kattr_tui.guesses import guess_record, guess_rows
from kattr_tui.progress import device_text


@click.command()
@click.argument("prompt")
@click.option("--target", required=True, metavar="WORD", help="The answer that belongs at [MASK].")
@click.option("--npy", type=click.Path(dir_okay=False, path_type=Path), help="Save all scores: layers x neurons.")
@threshold_options
@settings_options
@device_option
@workspace_options
def attribute(call: Invocation, prompt: str, target: str, npy: Path | None) -> None:
    """Score one prompt and list its neurons."""
    item, parameters = make_item({"prompt": prompt, "target": target}, call.continues), call.parameters
    if npy and not npy.parent.is_dir():
        raise KattrError(f"Cannot write {npy}: the folder {npy.parent} does not exist.")
    workspace = call.workspace
    run = follow(workspace, workspace.submit_items([item], call.settings, call.device))
    scope = workspace.scope_of(run)
    if run.cached and not workspace.store.results.model_input(scope, item.prompt, item.target):
        _record_tokens(call, item)
    shown = workspace.store.results.model_input(scope, item.prompt, item.target)
    [scored] = workspace.reader.scored([item], scope)
    if scored is None:
        if run.state == "failed":
            exit_for(workspace, [run])
        reasons = [each.reason for each in workspace.store.runs.failures(run)] or [f"Run {run.id} was {run.state}."]
        say(f"Error: {reasons[0]}")
        raise click.exceptions.Exit(1)

    summary, scores = scored.target, workspace.reader.scores(scored.target)
    if npy:
        with npy.open("wb") as file:  # np.save would add .npy to a name that lacks it
            np.save(file, scores)
    selected = zip(*Levels(prompt_levels(scores, parameters.absolute)).ranked(parameters.t), strict=True)
    neurons = [{"layer": int(layer), "index": int(at), "score": float(scores[layer, at])} for layer, at in selected]
    for warning in scored.warnings:
        say(f"Warning: {warning}")
    if call.json:
        checks = {"residual": summary.residual, "residuals": summary.residuals.tolist(), "warnings": scored.warnings}
        found = {"cached": not run.computed, "neurons": neurons, "predictions": [vars(p) for p in summary.predictions]}
        print_json(guess_record(summary) | found | checks | {"tokens": shown and shown.tokens})
        return
    residual = [] if summary.residual is None else [("residual", f"{summary.residual:.1e}")]
    computed_on = ("device", device_text(run)) if run.computed else ("from", "the cache")
    print_facts([*guess_rows(shown, summary.predictions, [summary]), *residual, computed_on])
    print_line()
    print_rows(neurons, "No neuron passes the threshold.")


def _record_tokens(call: Invocation, item: Item) -> None:
    """For a result from an earlier kattr. Any job makes a worker record them, and the result stands without them."""
    workspace = call.workspace
    with suppress(KattrError):
        started = start_trial(workspace, item.prompt, item.target, "", call.settings, call.device)
        end_trial(workspace, follow(workspace, started))
