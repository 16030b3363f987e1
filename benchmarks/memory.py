"""The worker's peak memory on a CPU, after a few prompts and after many of varied length."""

import random
import tempfile

from benchmarks.worker import score, worker_memory
from kattr.engine.settings import Settings
from kattr.engine.workspace import Workspace
from kattr.prompts.builtin import paper_sets


def main() -> None:
    items = random.Random(0).sample([item for each in paper_sets() for item in each.items], 320)
    stages = [
        ("20 prompts", items[:20], "auto"),
        ("300 more", items[20:], "auto"),
        ("one with 200 nodes", [next(item for item in items if not item.foil)], "gauss:200"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        workspace, peaks = Workspace(folder), []
        try:
            for name, chosen, rule in stages:
                score(workspace, chosen, Settings(rule=rule), "cpu")
                peaks.append(float(worker_memory(workspace).split()[0]))
                print(f"{name:20} {peaks[-1]:.1f} GB  {peaks[-1] / peaks[0]:.2f}x", flush=True)
        finally:
            workspace.supervisor.stop()


if __name__ == "__main__":
    main()
