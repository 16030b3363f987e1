"""Prompts behind one long prefix of examples, against the same prompts bare."""

import argparse
from pathlib import Path

import torch
from transformers import logging

from benchmarks import prompts
from benchmarks.worker import score, scratch_workspace
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.settings import Settings
from kattr.prompts.items import MASK, Item

_MOST_EXAMPLES = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="ParaRel's folder, or another large prompt file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--tokens", type=int, default=400, help="of the prefix, at least")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()

    tokeniser = Checkpoint(options.model, None).tokeniser
    bare = prompts.sample(options.prompts, options.count, tokeniser)
    more = prompts.sample(options.prompts, options.count + _MOST_EXAMPLES, tokeniser)
    others = [item for item in more if item not in bare]
    prefix = ""
    while (length := len(tokeniser.pretrained.tokenize(prefix))) < options.tokens:
        example = others.pop()
        prefix += f"{example.prompt.replace(MASK, example.target)}.\n"
    behind = [Item(prefix + item.prompt, item.target) for item in bare]

    with scratch_workspace() as workspace:
        # The first run pays for packing the weights.
        score(workspace, others[:2], Settings(options.model), options.device)
        for rule in ("auto", "gauss:3"):
            settings = Settings(options.model, rule)
            short, long = (score(workspace, each, settings, options.device).seconds for each in (bare, behind))
            print(f"{rule:8} bare {short:.1f} s; behind {length} tokens {long:.1f} s: {long / short:.2f}x", flush=True)
            # A prompt with no prefix makes the worker forget the one that it has kept.
            score(workspace, [others.pop()], settings, options.device)


if __name__ == "__main__":
    main()
