"""How far `auto`, `quick` and the peer's rule are from the integral, for any model and any kind of prompt."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import logging

from benchmarks import prompts
from benchmarks.converged import converged_scores
from benchmarks.worker import relative_errors, score, scores_of, scratch_workspace
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings
from kattr.prompts.items import Item

_T = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="a prompt file, or ParaRel's or mParaRel's folder")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--not-english", action="store_true")
    parser.add_argument("--several-tokens", action="store_true", help="only answers of more than one token")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()

    checkpoint = Checkpoint(options.model, None)
    tokeniser = checkpoint.tokeniser
    items = prompts.sample(options.prompts, options.count, tokeniser, not options.not_english, options.several_tokens)
    scores = {}
    with scratch_workspace() as workspace:
        for rule in ("eleuther", "auto", "quick"):
            run = score(workspace, items, Settings(options.model, rule), options.device)
            scores[rule] = dict(zip(items, scores_of(workspace, items, run), strict=True))
            print(f"{rule:9}{run.rate:8.2f} prompts/s", flush=True)
    print_errors(checkpoint.network(torch.device(options.device), lambda *_: None), tokeniser, scores)


def print_errors(network: Network, tokeniser: Tokeniser, scores: Mapping[str, Mapping[Item, np.ndarray]]) -> None:
    """`scores` are by rule and then by prompt. `eleuther` may have only some of the prompts."""
    truth = {item: converged_scores(network, tokeniser.encode(item.prompt, item.target)) for item in scores["auto"]}

    def measured(rule: str, items: Sequence[Item]) -> np.ndarray:
        found, expected = (np.stack([each[item] for item in items]) for each in (scores[rule], truth))
        errors = relative_errors(found, expected)
        overlaps = _jaccards(found, expected)
        print(
            f"{rule:9}{len(items):4} prompts: error median {np.median(errors):.1e}, "
            f"95th percentile {np.percentile(errors, 95):.1e}, worst {errors.max():.1e}; "
            f"Jaccard at t = {_T}: {overlaps.mean():.3f} ± {overlaps.std(ddof=1) / len(items) ** 0.5:.3f}"
        )
        return errors

    shared = list(scores["eleuther"])
    peers = measured("eleuther", shared)
    closer = (measured("auto", shared) < peers).sum()
    if len(shared) < len(truth):
        measured("auto", list(truth))
    if "quick" in scores:
        measured("quick", list(truth))
    print(f"auto is closer than eleuther on {closer} of {len(shared)}")


def _jaccards(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    ours, theirs = (each > _T * each.max((1, 2), keepdims=True) for each in (found, expected))
    return (ours & theirs).sum((1, 2)) / (ours | theirs).sum((1, 2))


if __name__ == "__main__":
    main()
