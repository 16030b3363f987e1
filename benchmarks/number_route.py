"""Traces a subject's number, and an attractor's, on their way to the verb. docs/number.md reports it."""

import argparse
from pathlib import Path
from typing import Any

from kattr.engine import Lab
from kattr.engine.records.places import TOKEN_SITES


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
        for site in TOKEN_SITES:
            report = lab.trace(name, site=site, pool="position", limit=options.limit, estimate=False)
            print(f"\n{name}, {site}: run {report.run}, {report.data.caption}")
            print_by_token(report.rows)


def print_by_token(rows: list[dict[str, Any]]) -> None:
    for position in sorted({row["position"] for row in rows}):
        cells = [row for row in rows if row["position"] == position]
        effects = " ".join(f"{cell['effect']:5.2f}" for cell in cells)
        print(f"{cells[0]['label']:>12}", effects, flush=True)


def with_attractor(item: dict[str, Any]) -> str:
    """The prompt with its second noun in the other number. All of those nouns take a plain -s."""
    *opening, noun, mask = item["prompt"].split()
    return " ".join([*opening, noun.removesuffix("s") if noun.endswith("s") else noun + "s", mask])


if __name__ == "__main__":
    main()
