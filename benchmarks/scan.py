"""A scan in kattr's worker against a bare forward pass over the same texts, and its memory at ten times the text."""

import argparse
import random
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.worker import scratch_workspace, worker_memory
from kattr.engine import Lab
from kattr.engine.scoring.settings import DEFAULT_MODEL
from kattr.prompts.formats import read_sets
from kattr.prompts.texts import filled

_ROWS = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="a prompt file, whose filled prompts are the texts")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, default=500)
    options = parser.parse_args()
    every = [filled(item) for each in read_sets(options.prompts).sets for item in each.items]
    texts = random.Random(0).sample(every, 10 * options.count)
    few = texts[: options.count]

    with scratch_workspace() as workspace:
        lab = Lab(workspace.store.folder, model=options.model, device="cpu", progress=False)

        def scanned(own: Sequence[str]) -> tuple[float, float]:
            file = workspace.store.folder / "texts.txt"
            file.write_text("\n".join(own))
            report = lab.scan(file)
            assert report.run
            return lab.runs.get(report.run).seconds, float(worker_memory(workspace).split()[0])

        scanned(few[:_ROWS])  # so that no time includes the weights' packing
        # The bare pass before and after, so that a change in the machine's pace evens out.
        early = time_bare(options.model, few)
        seconds, peak = scanned(few)
        late = time_bare(options.model, few)
        print(f"bare forward pass {early:.1f} s and {late:.1f} s")
        print(f"{len(few):6} texts {seconds:6.1f} s {peak:.2f} GB  {2 * seconds / (early + late):.2f}x the bare pass")
        longer, higher = scanned(texts)
        ratios = f"{longer / seconds:.1f}x the time, {higher / peak:.2f}x the memory"
        print(f"{len(texts):6} texts {longer:6.1f} s {higher:.2f} GB  {ratios}")


@torch.inference_mode()
def time_bare(name: str, texts: Sequence[str]) -> float:
    """With no vocabulary head, in batches that were sorted by length and tokenised beforehand."""
    model = AutoModel.from_pretrained(name, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    ordered = sorted(texts, key=lambda text: len(tokenizer.encode(text)))
    batches = [
        tokenizer(ordered[start : start + _ROWS], padding=True, return_tensors="pt")
        for start in range(0, len(ordered), _ROWS)
    ]
    model(**batches[0])
    started = time.perf_counter()
    for batch in batches:
        model(**batch)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
