"""Runs `edit test` on CounterFact in its flat layout. Only the first 100 facts are for tuning."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.worker import scratch_workspace
from kattr.engine import Lab

_FOR_TUNING = 100
_STRONGEST = 20
_SET = "facts"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--chat", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--way", default="neurons,dense,dai")
    parser.add_argument("--cumulative", action="store_true")
    parser.add_argument("--layers", type=int, nargs="+", default=[], help="try each, on the tuning facts")
    parser.add_argument("--counts", type=int, nargs="+", default=[], help="likewise")
    options = parser.parse_args()
    tried = [*({"layer": each} for each in options.layers), *({"count": each} for each in options.counts)]
    rows = json.loads(options.file.read_text())
    with scratch_workspace() as workspace:
        file = workspace.store.folder / f"{_SET}.json"
        file.write_text(json.dumps(rows[:_FOR_TUNING] if tried else rows[_FOR_TUNING:]))
        lab = Lab(workspace.store.folder, model=options.model, device=options.device, chat=options.chat)
        lab.sets.import_file(file)
        for choice in tried:
            report = lab.edits.test(_SET, limit=options.limit, **choice)
            print(choice, _line(report.rows[1]), flush=True)
        if tried:
            print(_line(report.rows[0]))
        else:
            report = lab.edits.test(_SET, limit=options.limit, way=options.way, cumulative=options.cumulative)
            _print_report(report, options.cumulative)
        if options.layers:
            _print_attribution(lab, [(each["prompt"], each["target"]) for each in report.charts["facts"]])


def _print_report(report: Any, is_cumulative: bool) -> None:
    charts = [key for key in report.charts if key != "facts" and (is_cumulative or key != "loss")]
    for key in charts:
        print(key, *map(_line, report.charts[key]), sep="\n  ")
    print(report.headline, *report.notes, sep="\n")


def _print_attribution(lab: Lab, asked: list[tuple[str, str]]) -> None:
    """Prints each layer's share of the highest-scoring neurons, on the prompts that were edited."""
    items = [item.given() for item in lab.sets.load(_SET).items if (item.prompt, item.target) in asked]
    for at in ("answer", "subject"):
        scores = [each.array for each in lab.using(at=at).score_many(items)]
        layers, width = scores[0].shape
        strongest = np.concatenate([np.argsort(-each, axis=None)[:_STRONGEST] for each in scores])
        shares = np.bincount(strongest // width, minlength=layers) / len(strongest)
        print(f"at the {at}:", *(f"{each:.2f}" for each in shares))


def _line(row: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value:.3f}" if isinstance(value, float) else f"{value}" for name, value in row.items())


if __name__ == "__main__":
    main()
