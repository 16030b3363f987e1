from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click
import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import Scored
from kattr.engine.analysis.selection import Levels, prompt_levels
from kattr.engine.analysis.wording import busiest_layers, number
from kattr.engine.experiments.errands import PREDICT, TOKEN_SCORES
from kattr.engine.lab.lab import Lab
from kattr.engine.records.places import ANSWER, SUBJECT, TWIN
from kattr.engine.records.runs import Run
from kattr.engine.records.space import neuron_name
from kattr.engine.records.tokens import token_texts
from kattr.engine.scoring.approximation import is_approximate
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item, make_item
from kattr_tui.cli.following import follow
from kattr_tui.cli.jobs import errand_result
from kattr_tui.cli.options import Invocation, device_option, parameter_options, setting_options, workspace_options
from kattr_tui.cli.output import print_answer, print_facts, print_json, print_line, print_rows, say
from kattr_tui.guesses import choice_rows, guess_record, guess_rows
from kattr_tui.progress import device_text


@click.command()
@click.argument("prompt")
@click.option("--target", required=True, metavar="WORD", help="The answer that belongs at [MASK].")
@click.option("--alias", "aliases", multiple=True, metavar="WORD", help="Another answer that is right.")
@click.option("--foil", "foils", multiple=True, metavar="WORD", help="A wrong answer, which --objective margin needs.")
@click.option("--twin", default="", metavar="PROMPT", help="A counterfactual prompt, which --baseline twin needs.")
@click.option("--subject", default="", metavar="TEXT", help="The part of the prompt that --baseline subject blanks.")
@click.option(
    "--npy",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save all scores: layers x neurons, or with --at all or subject, layers x tokens x neurons.",
)
@parameter_options("t", "absolute")
@setting_options()
@device_option
@workspace_options
def attribute(call: Invocation, npy: Path | None, **fields: Any) -> None:
    """Score one prompt and list its neurons."""
    lab = call.lab
    item = make_item(fields, lab.sets.continues)
    _check_baseline(item, lab.settings)
    parameters = call.parameters
    if npy and not npy.parent.is_dir():
        raise KattrError(f"Cannot write {npy}: the folder {npy.parent} does not exist.")
    run = follow(lab, lab.runs.start_item(item))
    scope = lab.scope(run)
    scored = lab.sets.scored(item, scope) or _exit_unscored(lab, run)
    if not lab.sets.model_input(item, scope):
        _record_tokens(call, item)
    shown = lab.sets.model_input(item, scope)

    summary = scored.target
    if lab.settings.at == ANSWER:
        scores = lab.sets.all_scores(scored)
        neurons = _selected(scores, parameters)
    else:
        scores = _by_token(call, item, scored, in_full=bool(npy))
        neurons = _selected(scores, parameters, token_texts(lab.sets.token_scores(scored).layout.tokens))
    if npy:
        with npy.open("wb") as file:  # np.save would add .npy to a name that lacks it
            np.save(file, scores)
    warnings = [f"Warning: {warning}" for warning in scored.warnings]
    if call.json:
        say(*warnings)
        checks = {"residual": summary.residual, "residuals": summary.residuals.tolist(), "warnings": scored.warnings}
        found = {"cached": not run.computed, "neurons": neurons, "predictions": [vars(p) for p in summary.predictions]}
        print_json(
            guess_record(scored.forms)
            | {"margin": scored.margin}
            | found
            | checks
            | {"tokens": shown and shown.tokens, "approximate": is_approximate(scope)}
        )
        return
    accuracy = [] if summary.residual is None else [("residual", f"{summary.residual:.1e}")]
    if is_approximate(scope):
        accuracy.append(("scores", "approximate; --rule auto rescores"))
    computed_on = ("device", device_text(run)) if run.computed else ("from", "the cache")
    print_answer([_answer(scored, neurons)], f"n = 1 prompt · {lab.settings.model}")
    print_line()
    print_facts(
        [*guess_rows(shown, summary.predictions, scored.forms), *choice_rows(summary.choice), *accuracy, computed_on]
    )
    print_line()
    print_rows(neurons)
    say(*warnings)


def _answer(scored: Scored, neurons: Sequence[dict[str, Any]]) -> str:
    """Returns a sentence on which neurons carry the answer, and on how likely the model finds it."""
    guess = scored.target
    answer = f"'{scored.item.target}' (p {number(guess.probability)}, rank {guess.rank:,})"
    if not neurons:
        return f"No neuron passes the threshold for {answer}."
    # With a token axis, a neuron has a row for each token at which it passes.
    distinct = list(dict.fromkeys((each["layer"], each["index"]) for each in neurons))
    strongest = neuron_name(distinct[0])
    if len(distinct) == 1:
        return f"One neuron, {strongest}, passes the threshold for {answer}."
    layers = busiest_layers(np.bincount([layer for layer, _ in distinct]))
    return f"{len(distinct):,} neurons pass the threshold for {answer}, most in {layers}, led by {strongest}."


def _check_baseline(item: Item, settings: Settings) -> None:
    if settings.baseline == TWIN and not item.twin:
        raise KattrError("The baseline twin needs --twin PROMPT.")
    if SUBJECT in (settings.at, settings.baseline) and not (item.subject or item.twin):
        raise KattrError("Say which words are the subject, with --subject TEXT.")
    if item.twin and not settings.by_token:
        say("Warning: the twin is not used. Add --baseline twin.")


def _by_token(call: Invocation, item: Item, scored: Scored, in_full: bool) -> np.ndarray:
    """Returns scores [layers, tokens, width]. Without `in_full`, scores below the threshold may be left as zero."""
    lab, parameters = call.lab, call.parameters
    kept = lab.sets.token_scores(scored)
    least = parameters.t * (1 if parameters.absolute else kept.scores.max(initial=0))
    if in_full or least < kept.floor or kept.scores.max(initial=0) < kept.floor:
        return errand_result(call, TOKEN_SCORES, {"item": item})
    scores = np.zeros((*kept.cells.shape, lab.sets.all_scores(scored).shape[1]), np.float32)
    scores.flat[kept.numbers] = kept.scores
    return scores


def _selected(scores: np.ndarray, parameters: Parameters, tokens: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Returns the neurons that pass the threshold, best first. With `tokens`, the scores have a token axis."""
    levels = Levels(prompt_levels(scores, parameters.absolute).reshape(-1, scores.shape[-1]))
    neurons = []
    for cell, index in zip(*levels.ranked(parameters.t), strict=True):
        layer, position = divmod(int(cell), len(tokens) or 1)
        where = {"position": position, "token": tokens[position].strip()} if tokens else {}
        score = float(scores.reshape(levels.values.shape)[cell, index])
        neurons.append({"layer": layer, "index": int(index), **where, "score": score})
    return neurons


def _exit_unscored(lab: Lab, run: Run) -> NoReturn:
    if run.state == "failed":
        raise KattrError(run.error)
    reasons = [each.reason for each in lab.runs.failures(run)] or [f"Run {run.id} was {run.state}."]
    say(f"Error: {reasons[0]}")
    raise click.exceptions.Exit(1)


def _record_tokens(call: Invocation, item: Item) -> None:
    """Has a worker record the tokens of a result that an earlier kattr stored without them. Errors are ignored."""
    with suppress(KattrError):
        errand_result(call, PREDICT, {"prompt": item.prompt, "target": item.target})
