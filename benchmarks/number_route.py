"""Traces a subject's number, and an attractor's, on their way to the verb. docs/number.md reports it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from kattr.engine import Lab
from kattr.engine.records.places import SITES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="nounpp_test.json, of Marks et al.")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--limit", type=int, default=80)
    options = parser.parse_args()

    lab = Lab(model=options.model, objective="margin", baseline="twin")
    [pairs] = lab.sets.import_file(options.pairs, replace=True)
    items = lab.sets.items(pairs)
    plain = [item for item in items if item["attractors"] == 0]
    sets = {
        "subject, no attractor": plain,
        "subject, one attractor": [item for item in items if item["attractors"] == 1],
        "attractor": [item | {"twin": with_attractor(item)} for item in plain],
    }
    for name, own in sets.items():
        lab.sets.add(name, own, replace=True)
        for site in SITES:
            report = lab.trace(name, site=site, pool="position", limit=options.limit, estimate=False)
            print(f"\n{name}, {site}: run {report.run}, {report.data.caption}")
            labels = report.data.panels[0].table().columns["label"][:5]
            for label, effects in zip(
                labels, np.reshape([row["effect"] for row in report.rows], (-1, 5)).T, strict=True
            ):
                print(f"{label:>12}", " ".join(f"{effect:5.2f}" for effect in effects), flush=True)


def with_attractor(item: dict[str, Any]) -> str:
    """The prompt with its second noun in the other number. All of those nouns take a plain -s."""
    *opening, noun, mask = item["prompt"].split()
    return " ".join([*opening, noun.removesuffix("s") if noun.endswith("s") else noun + "s", mask])


if __name__ == "__main__":
    main()
