"""What the stored scores say about one neuron."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import agreeing_prompts
from kattr.prompts.items import Item
from kattr.store.findings import Record
from kattr.store.models import Scope
from kattr.store.results import Summary
from kattr.store.sets import StoredSet
from kattr.store.store import Store

_PROMPTS_READ, _PROMPTS_SHOWN, _FACTS_SHOWN = 2000, 60, 1000


@dataclass(frozen=True)
class Use:
    set_name: str
    item: Item
    score: float | None  # None if the prompt is not scored, or this score was not kept
    level: float | None  # the score over the prompt's highest

    def record(self) -> Record:
        named = {"prompt": self.item.prompt, "target": self.item.target, "set": self.set_name}
        return named | {"score": self.score, "level": self.level}


def top_uses(store: Store, scope: Scope, sets: Sequence[StoredSet], neuron: int) -> list[Use]:
    """The prompts that have the neuron among their top ones, which needs no dense scores."""
    return [
        _use(store, stored.name, item, summary, neuron)
        for stored in sets
        for item, summary in store.results.with_top_neuron(scope, stored, neuron)
    ]


def all_uses(store: Store, scope: Scope | None, sets: Sequence[StoredSet], neuron: int) -> list[Use]:
    """Every prompt of the sets, up to a limit."""
    uses = []
    for stored in sets:
        items = store.sets.items(stored, range(_PROMPTS_READ // len(sets) + 1))
        summaries = store.results.summaries(scope, [(item.prompt, item.target) for item in items])
        uses += [_use(store, stored.name, *pair, neuron) for pair in zip(items, summaries, strict=True)]
    return uses


def strongest(uses: Sequence[Use]) -> list[Use]:
    distinct = {(use.item.prompt, use.item.target): use for use in reversed(uses)}.values()
    return sorted(reversed(distinct), key=lambda use: (use.level is None, -(use.level or 0)))[:_PROMPTS_SHOWN]


def facts_using(
    store: Store, scope: Scope, sets: Sequence[StoredSet], uses: Sequence[Use], parameters: Parameters
) -> list[Record]:
    selecting: dict[tuple[str, tuple[str, ...]], list[Use]] = defaultdict(list)
    for use in uses:
        if np.float32((use.score if parameters.absolute else use.level) or 0) > np.float32(parameters.t):
            selecting[use.set_name, use.item.fact_key].append(use)
    names = {name for name, _ in selecting}
    sizes = Counter(
        (each.name, item.fact_key)
        for each in sets
        if each.name in names
        for item in store.results.scored_items(scope, each)
    )
    rows: list[Record] = [
        {
            "fact": found[0].item.fact_name,
            "language": found[0].item.language,
            "selecting": len(found),
            "prompts": sizes[key],
            "kept": len(found) >= agreeing_prompts(parameters.p, sizes[key]),
            "level": max(use.level or 0 for use in found),
            "set": key[0],
        }
        for key, found in selecting.items()
        if sizes[key]
    ]
    return sorted(rows, key=lambda row: (not row["kept"], -row["selecting"], -row["level"]))[:_FACTS_SHOWN]


def _use(store: Store, set_name: str, item: Item, summary: Summary | None, neuron: int) -> Use:
    if summary is None or not (summary.dense or neuron in summary.top_neurons):
        return Use(set_name, item, None, None)
    among_top = summary.top_scores[summary.top_neurons == neuron]
    score, peak = among_top[0] if len(among_top) else store.results.scores(summary).flat[neuron], summary.top_scores[0]
    return Use(set_name, item, float(score), float(score / peak) if peak > 0 else 0.0)
