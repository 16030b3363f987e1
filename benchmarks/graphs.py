"""Graphs of gpt2 against published ones, and their cost beside ig-input's scores. docs/graphs.md reports the first."""

import argparse
import json
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.worker import scratch_workspace, worker_memory
from kattr.engine import Lab
from kattr.prompts.items import MASK

_START = "<|endoftext|>"  # The published figures have this before every prompt.
_NAMES = ("Mary", "John", "Tom", "James", "Dan", "Martin", "Amy", "Sarah", "Paul", "Kate", "Anna", "Mark", "Laura")
_PLACES = ("store", "park", "school", "station", "office", "garden")
_THINGS = ("drink", "ring", "book", "bag", "ball", "key")
_TEMPLATES = (
    "When {first} and {second} went to the {place}, {giver} gave a {thing} to",
    "After {first} and {second} arrived at the {place}, {giver} handed a {thing} to",
    "While {first} and {second} were working at the {place}, {giver} decided to give a {thing} to",
)
# Wang et al.'s heads, with the sign of their effect on the margin. A mover's is that of its edge into the answer.
ROLES = {
    "name movers": (1, ("H9:9", "H9:6", "H10:0")),
    "negative movers": (-1, ("H10:7", "H11:10")),
    "inhibition": (1, ("H7:3", "H7:9", "H8:6", "H8:10")),
    "induction": (1, ("H5:5", "H6:9")),
}
_LARGEST_PUBLISHED = 20
_LARGEST_OWN = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--greater-than", type=Path, help="greater_than_data.csv, of EAP-IG")
    parser.add_argument("--edges", type=Path, help="JSON of published edges for indirect objects, with their scores")
    parser.add_argument("--cost", nargs="*", default=(), metavar="MODEL")
    parser.add_argument("--pairs", type=int, default=100, help="of indirect objects, on each side")
    options = parser.parse_args()
    with scratch_workspace() as workspace:
        lab = Lab(workspace.store.folder, model="gpt2", device="cpu", progress=False)
        if options.greater_than:
            greater_than(lab, options.greater_than)
        if options.edges:
            indirect_objects(lab, options.edges, options.pairs)
        for model in options.cost:
            cost(lab.using(model=model), options.pairs)


def greater_than(lab: Lab, file: Path) -> None:
    [read] = lab.sets.import_file(file)
    items = [item | {name: _START + item[name] for name in ("prompt", "twin")} for item in lab.sets.items(read)]
    lab.sets.add("years", items, kind="questions")
    for choices in ({"rule": "left:5"}, {"method": "gradient"}, {}):
        found = lab.graph("years", test="years", top=200, limit=len(items), objective="difference", **choices).summary
        last = found["curve"][-1]
        print(
            f"greater-than {choices}: the model {found['clean']:.4f}, 200 edges {last['value']:.4f}, "
            f"of which {last['connected']} lie on a path; random {last['random_value']:.4f}",
            flush=True,
        )


def indirect_objects(lab: Lab, file: Path, pairs: int) -> None:
    lab.sets.add("objects", [*generated(4 * pairs, _START)], kind="questions")
    report = lab.graph("objects", limit=pairs)
    print(report.headline)
    edges = report.summary["edges"]
    traced = {
        f"H{row['layer']}:{row['head']}": row["effect"]
        for row in lab.trace("objects", site="heads", objective="margin", limit=pairs).rows
    }
    for role, (sign, heads) in ROLES.items():
        for head in heads:
            feeds = sum(edge["score"] for edge in edges if edge["source"] == head)
            direct = sum(edge["score"] for edge in edges if (edge["source"], edge["target"]) == (head, "answer"))
            found = f"into the answer {direct:+.3f}, all its edges {feeds:+.3f}, its trace {traced[head]:+.3f}"
            print(f"{role:16}{head:7} published {sign:+}, {found}")
    own = {(edge["source"], edge["target"], edge["input"]): edge["score"] for edge in edges[:_LARGEST_OWN]}
    published = sorted(json.loads(file.read_text()).items(), key=lambda each: -abs(each[1]))[:_LARGEST_PUBLISHED]
    # A negative score helps the answer there.
    agrees = [own[published_edge(name)] * score < 0 for name, score in published if published_edge(name) in own]
    print(f"{len(agrees)} of the {len(published)} largest are among kattr's {len(own)}, {sum(agrees)} with their sign")


def cost(lab: Lab, pairs: int) -> None:
    """`edges` finds a graph on a whole set. `graph` finds it on half of one, and judges it on the other half.

    Each job runs twice, on other pairs, so that a change in the machine's pace evens out.
    """
    items = [*generated(5 * pairs + 1)]
    lab = lab.using(at="all", baseline="twin", objective="margin", method="ig-input")
    sets = [
        lab.sets.add(f"part-{part}", items[part : 5 * pairs : 5], kind="questions", replace=True) for part in range(5)
    ]
    tiny = lab.sets.add("one", items[-1:], replace=True)
    lab.graph(sets[4], limit=2)  # so that no time includes the weights' packing
    peaks = []
    seconds = dict.fromkeys(("scores", "edges", "graph"), 0.0)
    for own in (sets[:2], sets[2:4]):
        started = time.perf_counter()
        lab.graph(own[0], test=tiny, limit=pairs)
        seconds["edges"] += time.perf_counter() - started
        started = time.perf_counter()
        lab.graph(own[1], limit=pairs)
        seconds["graph"] += time.perf_counter() - started
        peaks.append(worker_memory(lab.workspace))
        started = time.perf_counter()
        lab.run(own[0])
        seconds["scores"] += time.perf_counter() - started
    ratios = ", ".join(f"{name} {own:.1f} s ({own / seconds['scores']:.2f}x)" for name, own in seconds.items())
    print(f"{lab.settings.model}, {2 * pairs} pairs: {ratios}; peak {peaks[0]}", flush=True)


def generated(count: int, start: str = "") -> Iterator[dict[str, str]]:
    """In a twin the other person gives. No two items have the same people, in either order, in the same sentence."""
    rng = random.Random(0)
    seen = set()
    while len(seen) < count:
        receiver, giver = rng.sample(_NAMES, 2)
        first, second = rng.sample((receiver, giver), 2)
        template = rng.choice(_TEMPLATES)
        words = {"first": first, "second": second, "place": rng.choice(_PLACES), "thing": rng.choice(_THINGS)}
        prompt, twin = (f"{start}{template.format(giver=each, **words)} {MASK}" for each in (giver, receiver))
        if frozenset((prompt, twin)) not in seen:
            seen.add(frozenset((prompt, twin)))
            yield {"prompt": prompt, "target": receiver, "foil": giver, "twin": twin}


def published_edge(published: str) -> tuple[str, str, str | None]:
    """Reads a name such as a9.h9->a11.h10<q>."""
    named = re.sub(r"a(\d+)\.h", r"H\1:", published).replace("m", "M").replace("logits", "answer")
    source, target = named.split("->")
    target, _, into = target.removesuffix(">").partition("<")
    return source, target, into or None


if __name__ == "__main__":
    main()
