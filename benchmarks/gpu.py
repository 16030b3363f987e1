"""The GPU tests, then sweeps on random weights of the shapes of mBERT and of Llama 3 8B. Needs no network.

Random weights have straighter paths than trained ones, so `auto` refines less and runs somewhat faster here.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from typing import Any

import torch
from transformers import logging

from benchmarks import large
from benchmarks.peer import time_peer
from benchmarks.plain import plain_model
from benchmarks.rate import flops_per_prompt, machine_rate
from benchmarks.shapes import masked_prompts, save_random_mbert
from benchmarks.worker import score, scratch_workspace
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.query import Query
from kattr.engine.scoring.settings import PRECISIONS, Settings

_PARAREL_PROMPTS = 224_674


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--peer-count", type=int, default=10)
    parser.add_argument("--large-count", type=int, default=1000, help="prompts for the 8B shape")
    parser.add_argument("--layers", type=int, default=32, help="of the 8B shape")
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself, with small counts")
    options = parser.parse_args()
    device = torch.device(options.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise SystemExit("torch sees no CUDA GPU. 'kattr doctor' may say why.")
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-n0", "-m", "gpu"], check=False)
    logging.set_verbosity_error()

    with tempfile.TemporaryDirectory() as folder, scratch_workspace() as workspace:
        items, rates = masked_prompts(options.count), {}
        save_random_mbert(folder)
        for precision in PRECISIONS if device.type == "cuda" else PRECISIONS[:1]:
            for rule in ("auto", "quick"):
                run = score(workspace, items, Settings(folder, rule, precision=precision), options.device, dense=False)
                rates[f"{precision} {rule}"] = run.computed / run.seconds
        workspace.supervisor.stop()
        checkpoint = Checkpoint(folder, None)
        network, few = checkpoint.network(device, lambda *_: None), items[: options.peer_count]
        queries = [checkpoint.tokeniser.encode(item.prompt, item.target) for item in few]
        model = plain_model(checkpoint, device)
        if installed := find_spec("knowledge_neurons"):
            time_peer(model, checkpoint.tokeniser, few[:1])  # the first call pays for starting CUDA
            peer = len(few) / time_peer(model, checkpoint.tokeniser, few)[0]
        else:
            time_stand_in(model, queries[:1])
            peer = len(few) / time_stand_in(model, queries)
        share = flops_per_prompt(network, queries) * rates["float32 auto"] / machine_rate(device)

    name = "the peer" if installed else "a stand-in for the peer, which is not installed"
    print(f"{name}: {peer:.2f} prompts/s")
    for choices, rate in rates.items():
        print(
            f"{choices:15}{rate:8.1f} prompts/s {rate / peer:6.0f}x; ParaRel in {_PARAREL_PROMPTS / rate / 60:.1f} min"
        )
    print(f"auto in float32 reaches {share:.0%} of the device's matrix-multiply rate")
    del network, model
    checkpoint.unload()
    large.measure(options.layers, options.large_count, options.device)
    sys.exit(tests.returncode)


def time_stand_in(model: Any, queries: list[Query]) -> float:
    """The peer's arithmetic: for each layer, 20 rows through the whole model and back down to that layer."""
    started = time.perf_counter()
    for query in queries:
        rows, kept = torch.tensor([query.token_ids] * 20, device=model.device), []
        for down in (layer.output.dense for layer in model.bert.encoder.layer):
            with down.register_forward_pre_hook(lambda _, inputs, kept=kept: kept.append(inputs[0].requires_grad_())):
                probability = model(rows).logits[:, query.positions[0]].softmax(-1)[:, query.answers[0][0]]
            torch.autograd.grad(probability.sum(), kept.pop())[0].sum().item()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
