"""Memory and time on random bfloat16 weights of Llama 3 8B's width and vocabulary. All 32 layers take 16 GB of disk."""

import argparse
import tempfile

import torch
from transformers import logging

from benchmarks.shapes import causal_prompts, save_random_llama
from benchmarks.worker import score, scratch_workspace, worker_memory
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.fitting import room_to_compute
from kattr.engine.scoring.settings import Settings

_ALL_LAYERS = 32
_HEAD_AS_LAYERS = 2.4  # The vocabulary head has as many weights as this many layers.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=_ALL_LAYERS)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args()
    logging.set_verbosity_error()
    measure(options.layers, options.count, options.device)


def measure(layers: int, count: int, device: str) -> None:
    with tempfile.TemporaryDirectory() as folder, scratch_workspace() as workspace:
        weights = save_random_llama(folder, layers, device)
        needed = weights + room_to_compute(Checkpoint(folder, None).outline)
        print(f"{layers} layers of 8B: {weights / 1e9:.1f} GB of weights; the fit test asks {needed / 1e9:.1f} GB")
        run = score(workspace, causal_prompts(count), Settings(folder), device, dense=False)
        memory = worker_memory(workspace)
    if device == "cpu":  # A GPU's batches grow to fill what is free.
        peak = 1e9 * float(memory.split()[0])
        print(f"the worker's peak: {memory}, {peak / weights:.2f}x the weights and {peak / needed:.2f}x that")
    seconds = run.seconds / run.computed
    print(f"auto: {seconds:.3g} s a prompt, or {1 / seconds:.3g} a second")
    if layers != _ALL_LAYERS:
        implied = seconds * _work(_ALL_LAYERS) / _work(layers)
        print(f"for {_ALL_LAYERS} layers that implies at most {implied:.3g} s a prompt")


def _work(layers: int) -> float:
    """Each layer's rows pass through the layers above it and the head."""
    return layers * ((layers - 1) / 2 + _HEAD_AS_LAYERS)


if __name__ == "__main__":
    main()
