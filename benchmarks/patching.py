"""Tracing and ig-input in kattr's worker, against TransformerLens's patching of feed-forward blocks and heads.

Needs transformer-lens 4. Its pin would downgrade transformers, so: pip install transformer-lens && pip install -e .
"""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.worker import score, scratch_workspace, worker_memory
from kattr.engine.experiments import tracing
from kattr.engine.records.places import HEADS
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.jobs import context_for, report_of, start_job
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import MASK, Item, make_item, make_set

_FILLER = "It was a long day, and the rain had not stopped since the morning."
_FILLERS_IN_100_TOKENS = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="JSON whose `items` have twins, and are all of one length")
    parser.add_argument("--model", default="gpt2")
    options = parser.parse_args()
    items = [make_item(each) for each in json.loads(options.prompts.read_text())["items"]]

    def settings(method: str = "ig", baseline: str = "twin") -> Settings:
        return Settings(options.model, objective="margin", method=method, at="all", baseline=baseline)

    with scratch_workspace() as workspace:
        score(workspace, items[:1], settings("gradient"), "cpu")  # so that no time includes the weights' packing
        # The peer before and after, so that a change in the machine's pace evens out.
        early, theirs = time_peer(options.model, items)
        seconds = {name: score(workspace, items, settings(name), "cpu").seconds for name in ("ig", "ig-input")}
        seconds["trace"], ours = time_trace(workspace, items, settings())
        late, _ = time_peer(options.model, items)
        peer = (early + late) / 2
        print(f"transformer-lens {peer:6.1f} s for {len(items)} prompts ({early:.1f} and {late:.1f})")
        for name, own in seconds.items():
            print(f"{name:17}{own:6.1f} s {peer / own:6.1f}x")
        print(f"trace differs from it by at most {np.abs(ours - theirs).max():.1e} of the gap", flush=True)

        early, theirs = time_peer(options.model, items, HEADS)
        taken, ours = time_trace(workspace, items, settings(), HEADS)
        peer = (early + time_peer(options.model, items, HEADS)[0]) / 2
        print(f"heads: transformer-lens {peer:.1f} s, trace {taken:.1f} s, {peer / taken:.1f}x")
        print(f"those differ by at most {np.abs(ours - theirs).max():.1e} of the gap", flush=True)

        filler = " ".join([_FILLER] * _FILLERS_IN_100_TOKENS)
        long = [
            Item(
                f"{own} met {other}. {filler} {own} gave it to {MASK}",
                other,
                own,
                twin=f"{other} met {own}. {filler} {own} gave it to {MASK}",
            )
            for own, other in (("John", "Mary"), ("Tom", "James"))
        ]
        for own in (settings("ig-input"), settings(), settings(baseline="zero")):
            run = score(workspace, long, own, "cpu")
            each = f"{run.seconds / len(long):.0f} s each, peak {worker_memory(workspace)}"
            print(f"long prompts, {own.method} from {own.baseline}: {each}", flush=True)
        taken, cells = time_trace(workspace, long[:1], settings())
        print(f"trace of {cells.shape[1]} tokens: {taken:.0f} s, peak {worker_memory(workspace)}")


def time_trace(
    workspace: Workspace, items: Sequence[Item], settings: Settings, site: str = "mlp"
) -> tuple[float, np.ndarray]:
    frozen = workspace.store.sets.freeze(make_set("benchmark", items))
    spec = tracing.Tracing(sets=(frozen,), site=site, estimate=False)
    context = context_for(workspace, tracing.JOB.settings_for(settings, {}, True))
    run = workspace.wait(start_job(workspace, tracing.JOB, spec, context, "cpu"))
    rows = report_of(workspace, run).rows
    return run.seconds, np.reshape([row["effect"] for row in rows], (len({row["layer"] for row in rows}), -1))


@torch.no_grad()
def time_peer(name: str, items: Sequence[Item], site: str = "mlp") -> tuple[float, np.ndarray]:
    from transformer_lens import patching
    from transformer_lens.model_bridge import TransformerBridge

    model = TransformerBridge.boot_transformers(name, device="cpu").eval()

    def tokens(texts: Sequence[str]) -> torch.Tensor:
        return torch.tensor(model.tokenizer(list(texts), add_special_tokens=False)["input_ids"])

    clean = tokens([item.prompt.removesuffix(f" {MASK}") for item in items])
    corrupted = tokens([item.twin.removesuffix(f" {MASK}") for item in items])
    answers = tokens([f" {item.target} {item.foil}" for item in items])

    def margin(logits: torch.Tensor) -> torch.Tensor:
        good, bad = logits[:, -1].gather(1, answers).mean(0)
        return good - bad

    started = time.perf_counter()
    logits, cache = model.run_with_cache(clean)
    low = margin(model(corrupted))
    patch = patching.get_act_patch_attn_head_out_all_pos if site == HEADS else patching.get_act_patch_mlp_out
    cells = (patch(model, corrupted, cache, margin) - low) / (margin(logits) - low)
    return time.perf_counter() - started, cells.numpy()


if __name__ == "__main__":
    main()
