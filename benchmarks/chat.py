"""`auto` in a chat, on a deep gated model, against integrated gradients by plain hooks."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from transformers import logging

from benchmarks import prompts
from benchmarks.converged import converged_scores
from benchmarks.plain import plain_model, scores_by_hooks
from benchmarks.worker import relative_errors, score, scores_of, scratch_workspace
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="ParaRel's folder, or another large prompt file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a Llama with a chat template")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--hooks-count", type=int, default=2, help="how many of them the hooks score")
    parser.add_argument("--even-count", type=int, default=8, help="how many kattr scores by the hooks' rule")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()

    device = torch.device(options.device)
    settings = Settings(options.model, chat=True)
    checkpoint = Checkpoint(options.model, None)
    checkpoint.ask_as(settings.conversation)
    items = prompts.sample(options.prompts, options.count, checkpoint.tokeniser, several_tokens=None)
    even = prompts.typical(items, options.even_count)
    few = prompts.typical(even, options.hooks_count)
    queries = {item: checkpoint.tokeniser.encode(item.prompt, item.target) for item in items}
    lengths = [np.mean([len(queries[item].token_ids) for item in group]) for group in (items, few)]
    pieces = np.mean([len(query.positions) for query in queries.values()])
    print(f"{len(items)} prompts of {lengths[0]:.1f} tokens, with answers of {pieces:.1f}; hooks, {lengths[1]:.1f}")

    model = plain_model(checkpoint, device)
    by_hooks = {}
    hooks_seconds = 0.0
    with scratch_workspace() as workspace:
        # Half of the hooks' work comes before kattr's and half after, so that a change in the machine's pace evens out.
        for turn, half in enumerate((few[::2], few[1::2])):
            started = time.perf_counter()
            by_hooks |= {item: scores_by_hooks(model, queries[item]) for item in half}
            hooks_seconds += (time.perf_counter() - started) / len(few)
            if turn == 0:
                run = score(workspace, items, settings, options.device)
        seconds = run.seconds / run.computed
        print(f"hooks {hooks_seconds:.1f} s a prompt, auto {seconds:.2f} s: {hooks_seconds / seconds:.0f}x", flush=True)
        even_run = score(workspace, even, Settings(options.model, "eleuther", chat=True), options.device)
        found = {"auto": scores_of(workspace, even, run), "20 steps": scores_of(workspace, even, even_run)}
        scored = workspace.reader.scored(items, workspace.scope_of(run))
        print(f"auto flags the residual of {sum(bool(each and each.imprecise) for each in scored)} of {len(items)}")

    same = found["20 steps"][[even.index(item) for item in by_hooks]]
    gap = relative_errors(np.stack([*by_hooks.values()]), same).max()
    print(f"kattr's 20 steps are within {gap:.1e} of the hooks'")
    network = checkpoint.network(device, lambda *_: None)
    print_errors(found, np.stack([converged_scores(network, queries[item]) for item in even]))


def print_errors(found: dict[str, np.ndarray], truth: np.ndarray) -> None:
    """Layer 0's path may be too wild for any rule, the reference's too, so the other layers are also given apart."""
    for name, layers in (("all layers", slice(None)), ("above layer 0", slice(1, None))):
        errors = {rule: relative_errors(scores[:, layers], truth[:, layers]) for rule, scores in found.items()}
        told = "; ".join(f"{rule} {np.median(each):.1e}, worst {each.max():.1e}" for rule, each in errors.items())
        closer = (errors["auto"] < errors["20 steps"]).sum()
        print(f"{name}: {told}. auto is closer on {closer} of {len(truth)}")


if __name__ == "__main__":
    main()
