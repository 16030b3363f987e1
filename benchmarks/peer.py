"""kattr's worker against EleutherAI's knowledge-neurons, on the same prompts and the same machine.

Needs: pip install --no-deps knowledge-neurons==0.0.2 && pip install einops seaborn
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import logging

from benchmarks import prompts
from benchmarks.accuracy import print_errors
from benchmarks.plain import plain_model
from benchmarks.rate import flops_per_prompt, machine_rate
from benchmarks.worker import relative_errors, score, scores_of, scratch_workspace
from kattr.engine import Lab
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.scoring.methods import integrated
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings
from kattr.prompts.items import MASK, Item, make_set


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a BERT or a GPT-2, which is all that the peer takes")
    parser.add_argument("--prompts", type=Path, required=True, help="ParaRel's folder, or another large prompt file")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--peer-count", type=int, default=6, help="how many of them the peer scores")
    parser.add_argument("--quick-count", type=int, default=600, help="those prompts and more, for the quick rule")
    parser.add_argument("--even-count", type=int, default=50, help="how many kattr scores by the peer's rule")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()

    checkpoint, device = Checkpoint(options.model, None), torch.device(options.device)
    network, tokeniser = checkpoint.network(device, lambda *_: None), checkpoint.tokeniser
    model = plain_model(checkpoint, device)
    items = prompts.sample(options.prompts, options.count, tokeniser)
    even = prompts.typical(items, options.even_count)
    few = prompts.typical(even, options.peer_count)
    queries = {item: tokeniser.encode(item.prompt, item.target) for item in items}
    lengths = [np.mean([len(queries[item].token_ids) for item in group]) for group in (items, few)]
    print(f"{options.model} on {device}: {len(items)} prompts of {lengths[0]:.1f} tokens; the peer's, {lengths[1]:.1f}")

    rules = {"auto": items}
    if not tokeniser.causal:
        rules["quick"] = prompts.sample(options.prompts, max(options.count, options.quick_count), tokeniser)
    with scratch_workspace() as workspace:
        # Half of the peer's work before kattr's and half after, so that a change in the machine's pace evens out.
        early = time_peer(model, tokeniser, few[::2])
        runs = {rule: score(workspace, rules[rule], Settings(options.model, rule), options.device) for rule in rules}
        gradient = score(workspace, items, Settings(options.model, method="gradient"), options.device)
        late = time_peer(model, tokeniser, few[1::2])
        peak = machine_rate(device)
        runs["eleuther"] = score(workspace, even, Settings(options.model, "eleuther"), options.device)
        scores = {}
        for rule, run in runs.items():
            scored = even if rule == "eleuther" else items
            scores[rule] = dict(zip(scored, scores_of(workspace, scored, run), strict=True))
    plain = Network(network.model, network.down_projections)
    started = time.perf_counter()
    for item in few:
        integrated.attribute(Work(plain, [queries[item]], Probability(), "auto", "float32", 9000))
    rates = {"reference path": len(few) / (time.perf_counter() - started), "peer": len(few) / (early[0] + late[0])}
    rates["in memory"] = rate_in_memory(model, tokeniser, items)
    rates |= {name: run.computed / run.seconds for name, run in (runs | {"gradient": gradient}).items()}

    for name, rate in rates.items():
        print(f"{name:15}{rate:9.3f} prompts/s {rate / rates['peer']:7.1f}x the peer", flush=True)
    print_errors(network, tokeniser, scores)
    for rule in rules:
        flops = flops_per_prompt(network, [queries[item] for item in prompts.typical(items, 20)], rule)
        print(f"{rule}: {flops / 1e9:.1f} GFLOP a prompt, {flops * rates[rule] / peak:.0%} of {peak / 1e9:.0f} GFLOP/s")
    if tokeniser.causal:
        return  # the peer reads GPT-2's neurons before their non-linearity, so its scores are of something else
    same = np.stack([scores["eleuther"][item] for item in few[::2] + few[1::2]])
    print(f"eleuther differs from the peer by at most {relative_errors(np.stack(early[1] + late[1]), same).max():.1e}")


def rate_in_memory(model: Any, tokeniser: Tokeniser, items: Sequence[Item]) -> float:
    """The rate of `auto` on a model that the caller holds."""
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder, model=model, tokenizer=tokeniser.pretrained, progress=False)
        lab.store.sets.add([make_set("benchmark", items)])
        lab.run("benchmark")
        return lab.store.runs.get(1).rate or 0


def time_peer(model: Any, tokeniser: Tokeniser, items: Sequence[Item]) -> tuple[float, list[np.ndarray]]:
    from knowledge_neurons import KnowledgeNeurons

    scores = []
    peer = KnowledgeNeurons(
        model, tokeniser.pretrained, "gpt2" if tokeniser.causal else "bert", device=str(model.device)
    )
    started = time.perf_counter()
    for item in items:
        # It looks a masked answer up as a token, and continues a causal prompt from its end.
        [token] = tokeniser.spell(tokeniser.encode(item.prompt, item.target).answers[0])
        asked = (
            (item.prompt.removesuffix(MASK).rstrip(), f" {item.target}") if tokeniser.causal else (item.prompt, token)
        )
        scores.append(peer.get_scores(*asked, batch_size=20, steps=20, pbar=False).detach().cpu().numpy())
    seconds = time.perf_counter() - started
    return seconds, scores


if __name__ == "__main__":
    main()
