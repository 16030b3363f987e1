"""What the stored scores say about one neuron."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattr.engine.analysis.selection import agreeing_prompts
from kattr.engine.experiments.inspection.spec import (
    FactUse,
    Inspection,
    PreparedInspection,
    PromptUse,
    ScannedUses,
    StoredUses,
)
from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.experiments.on_text.sources import finished_scan, why_no_scan
from kattr.engine.records.models import Scope
from kattr.engine.records.results import Summary
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import neuron_names
from kattr.prompts.items import Item
from kattr.store.store import Store

_PROMPTS_READ = 2000
_PROMPTS_SHOWN = 60
FACTS_SHOWN = 1000


@dataclass(frozen=True)
class _Use:
    stored: StoredSet
    item: Item
    score: float | None = None
    level: float | None = None


def prepare_inspection(spec: Inspection, context: Context) -> Prepared:
    """Gathers what the store knows of the neuron. With no sets, it lists the prompts that score it highest."""
    store = context.store
    available = context.around()
    number = 0
    uses: list[_Use] = []
    facts: tuple[FactUse, ...] = ()
    if context.scope:
        [number] = context.scope.model.space.ravel(spec.neurons)
        uses = _top_uses(store, context.scope, available, number)
        facts = _facts_using(store, context.scope, uses, spec)
    read = [*dict.fromkeys(use.stored for use in uses)]
    if spec.sets or not uses:
        chosen = spec.subjects or [each for each in available if store.results.count_scored(context.scope, each)]
        chosen = [each for each in chosen if each.size] or [context.assorted_facts()]
        read += [each for each in chosen if each not in spec.sets]
        uses = _all_uses(store, context.scope, chosen, number)
    shown = _strongest(uses)
    prompts = tuple(PromptUse(use.item.prompt, use.item.target, use.stored.name, use.score, use.level) for use in shown)
    stored = StoredUses(prompts, facts, _scanned(spec, context), why_no_scan(context))
    inspected = context.frozen("(inspected)", [use.item for use in shown])
    name = f"inspect {neuron_names(spec.neurons)}"
    return Prepared(name, PreparedInspection.prepared(spec, stored=stored), [inspected], read=read)


def _scanned(spec: Inspection, context: Context) -> ScannedUses | None:
    scan = finished_scan(context)
    if not (scan and context.model):
        return None
    [number] = context.model.space.ravel(spec.neurons)
    highest, lowest = (tuple(scan.tally.places_of(number, side)) for side in (0, 1))
    return ScannedUses(scan.run.id, scan.corpus, scan.tally.spread_of(number), highest, lowest, scan.tally.window)


def _top_uses(store: Store, scope: Scope, sets: Sequence[StoredSet], number: int) -> list[_Use]:
    """Returns the prompts that have the neuron among their top ones, which needs no dense scores."""
    return [
        _use(store, stored, item, summary, number)
        for stored in sets
        for item, summary in store.results.with_top_neuron(scope, stored, number)
    ]


def _all_uses(store: Store, scope: Scope | None, sets: Sequence[StoredSet], number: int) -> list[_Use]:
    """Returns the neuron's score in every prompt of the sets, up to a limit."""
    uses = []
    for stored in sets:
        items = store.sets.items(stored, range(_PROMPTS_READ // len(sets) + 1))
        summaries = store.results.first_summaries(scope, items)
        uses += [_use(store, stored, *pair, number) for pair in zip(items, summaries, strict=True)]
    return uses


def _strongest(uses: Sequence[_Use]) -> list[_Use]:
    distinct = {(use.item.prompt, use.item.target): use for use in reversed(uses)}.values()
    return sorted(reversed(distinct), key=lambda use: (use.level is None, -(use.level or 0)))[:_PROMPTS_SHOWN]


def _facts_using(store: Store, scope: Scope, uses: Sequence[_Use], spec: Inspection) -> tuple[FactUse, ...]:
    selecting: dict[tuple[StoredSet, tuple[str, ...]], list[_Use]] = defaultdict(list)
    for use in uses:
        if np.float32((use.score if spec.absolute else use.level) or 0) > np.float32(spec.t):
            selecting[use.stored, use.item.fact_key_in(use.stored.kind)].append(use)
    sizes = Counter(
        (stored, item.fact_key_in(stored.kind))
        for stored in {stored for stored, _ in selecting}
        for item in store.results.scored_items(scope, stored)
    )
    found = [(_identity(own), _fact_use(own, sizes[key], spec.p)) for key, own in selecting.items() if sizes[key]]
    found.sort(key=lambda pair: (not pair[1].kept, -pair[1].selecting, -pair[1].level))
    # A fact that several sets have is listed once in each language, by the set that keeps the neuron best.
    facts: dict[object, FactUse] = {}
    for identity, fact in found:
        facts.setdefault(identity, fact)
    return tuple(facts.values())[:FACTS_SHOWN]


def _identity(uses: Sequence[_Use]) -> tuple[object, str]:
    """Returns a key for a fact in one language. Facts of two sets are not the same just for sharing an answer."""
    item = uses[0].item
    if item.names_fact:
        return item.fact_key_in(uses[0].stored.kind), item.language.casefold()
    return frozenset((use.item.prompt, use.item.target) for use in uses), item.language.casefold()


def _fact_use(selecting: Sequence[_Use], prompts: int, p: float) -> FactUse:
    first = selecting[0]
    kept = len(selecting) >= int(agreeing_prompts(p, prompts))
    level = max(use.level or 0 for use in selecting)
    return FactUse(first.item.fact_name, first.item.language, len(selecting), prompts, kept, level, first.stored.name)


def _use(store: Store, stored: StoredSet, item: Item, summary: Summary | None, number: int) -> _Use:
    if summary is None or not (summary.dense or number in summary.top_neurons):
        return _Use(stored, item)
    among_top = summary.top_scores[summary.top_neurons == number]
    score = among_top[0] if len(among_top) else store.results.scores(summary).flat[number]
    peak = summary.top_scores[0]
    return _Use(stored, item, float(score), float(score / peak) if peak > 0 else 0.0)
