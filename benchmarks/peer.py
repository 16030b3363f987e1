"""kattr's worker against EleutherAI's knowledge-neurons, on the same prompts and the same machine.

Needs: pip install --no-deps knowledge-neurons==0.0.2 && pip install einops seaborn
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from knowledge_neurons import KnowledgeNeurons
from transformers import AutoModelForMaskedLM, AutoTokenizer, logging

from benchmarks.worker import score, worker_memory
from kattr.engine.settings import DEFAULT_MODEL, Settings
from kattr.engine.workspace import Workspace
from kattr.prompts.builtin import paper_sets
from kattr.prompts.formats import read_sets
from kattr.prompts.items import Item


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--prompts", type=Path, help="a prompt file; default: the built-in English facts")
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    sets = read_sets(options.prompts).sets if options.prompts else paper_sets()
    # The peer scores answers of one token only, and looks them up without tokenising.
    usable = [
        Item(item.prompt, tokens[0])
        for each in sets
        for item in each.items
        if item.language in ("", "en") and not item.foil and len(tokens := tokenizer.tokenize(item.target)) == 1
    ]
    items = random.Random(0).sample(usable, options.count)
    lengths = [len(tokenizer.encode(item.prompt)) for item in items]
    print(f"{len(items)} prompts of {min(lengths)} to {max(lengths)} tokens, {options.model}, {options.device}")

    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(folder)
        try:
            run, auto = score(workspace, items, Settings(options.model), options.device)
            memory = worker_memory(workspace)
            _, converged = score(workspace, items, Settings(options.model, "gauss:12"), options.device)
        finally:
            workspace.supervisor.stop()

    model = AutoModelForMaskedLM.from_pretrained(options.model, dtype=torch.float32).eval()
    peer = KnowledgeNeurons(model, tokenizer, "bert", device=options.device)
    started = time.perf_counter()
    theirs = [peer.get_scores(i.prompt, i.target, batch_size=20, steps=20, pbar=False).detach().cpu() for i in items]
    peer_seconds = time.perf_counter() - started

    errors = {"peer": relative_errors(np.stack(theirs), converged), "kattr": relative_errors(auto, converged)}
    for name, seconds in (("peer", peer_seconds), ("kattr", run.seconds)):
        median, worst = np.median(errors[name]), errors[name].max()
        print(f"{name:6} {len(items) / seconds:7.3f} prompts/s   error: median {median:.1e}, worst {worst:.1e}")
    print(f"speed-up {peer_seconds / run.seconds:.1f}x; worker memory {memory}")
    print(f"kattr is closer to the converged scores on {(errors['kattr'] < errors['peer']).sum()} of {len(items)}")


def relative_errors(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.linalg.norm(scores - truth, axis=(1, 2)) / np.linalg.norm(truth, axis=(1, 2))


if __name__ == "__main__":
    main()
