"""Time and the worker's peak memory on a CPU, for some prompts, for ten times as many, and by two other rules."""

import argparse
from pathlib import Path

from benchmarks import prompts
from benchmarks.worker import score, scratch_workspace, worker_memory
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path, help="a prompt file, or ParaRel's folder")
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    items = prompts.sample(options.prompts, 11 * options.count, Checkpoint(DEFAULT_MODEL, None).tokeniser)
    few = items[5::11]
    stages = [
        (few, "auto"),
        ([item for item in items if item not in few], "auto"),
        (items, "quick"),
        (prompts.typical(few, 1), "gauss:200"),
    ]
    with scratch_workspace() as workspace:
        first = None
        for chosen, rule in stages:
            seconds = score(workspace, chosen, Settings(rule=rule), "cpu").seconds
            peak = float(worker_memory(workspace).split()[0])
            first = first or (seconds, peak)
            ratios = f"{seconds / first[0]:5.1f}x the time, {peak / first[1]:.2f}x the memory"
            print(f"{len(chosen):5} by {rule:10}{seconds:6.0f} s {peak:5.2f} GB  {ratios}", flush=True)


if __name__ == "__main__":
    main()
