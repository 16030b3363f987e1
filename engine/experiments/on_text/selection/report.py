"""Each group's neurons, where they sit, what zeroing them costs, and how many attribution finds too."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from kattr.engine.analysis.data import Chart, ColumnFormat, Panel, Series, Table, ViewData
from kattr.engine.analysis.headlines import has_interval
from kattr.engine.analysis.intervals import INTERVAL, mean_of_each, ratio_interval
from kattr.engine.analysis.wording import busiest_layers, listed, number
from kattr.engine.experiments.finding import Finding, measurements
from kattr.engine.experiments.on_text.selection.spec import GroupNeurons, PreparedSelection, StoredSelection, Zeroed
from kattr.engine.experiments.on_text.sources import GROUP_OF_TEXTS, RISE, groups_of_texts
from kattr.engine.records.space import Neuron
from kattr.prompts.display import counted

NO_TEST = "With other texts to test on, it also shows what zeroing the neurons of each group of texts costs."
_GROUP = {"group": ColumnFormat(GROUP_OF_TEXTS)}


def report(spec: PreparedSelection, findings: Sequence[Finding]) -> ViewData:
    stored = spec.stored
    neurons = _neurons(stored.groups, "entropy" if spec.criterion == "lape" else "effect")
    losses = _losses(stored, measurements(Zeroed, findings), spec.seed)
    panels: list[Panel] = [neurons, _by_layer(stored)]
    if losses:
        own, random = _cross_table(losses, "change", "its neurons"), _cross_table(losses, "random", "random neurons")
        panels = [own, *_own_against_others(losses), random, *panels]
        reading = f"The {RISE}, with its {INTERVAL} over texts."
        panels.append(Table.of_rows("losses", "Each loss", losses, reading, {"change": ColumnFormat("rise", "bar")}))
    overlap = _overlap(stored.groups)
    if any(each.attributed for each in stored.groups):
        panels.append(overlap)
    distinct = {neuron for each in stored.groups for neuron in each.neurons}
    caption = f"{counted(len(distinct), 'neuron')} by {spec.criterion} · {groups_of_texts(len(stored.groups))}"
    if stored.texts:
        caption += f" · tested on {counted(sum(map(len, stored.texts.values())), 'text')}"
    notes = stored.notes if stored.texts else (*stored.notes, NO_TEST)
    if bare := [each.group for each in stored.groups if not each.neurons]:
        notes += (f"No neuron meets the criterion for {listed(bare)}.",)
    summary = {"losses": losses, "overlap": overlap.records()}
    return ViewData(tuple(panels), neurons, caption, notes, summary=summary, headline=_headline(spec, distinct, losses))


def _headline(spec: PreparedSelection, neurons: set[Neuron], losses: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    groups = groups_of_texts(len(spec.stored.groups))
    if not neurons:
        return (f"No neuron meets the criterion for any of {groups}.",)
    own = _in_own_texts(losses)
    if not own:
        where = busiest_layers(np.bincount([layer for layer, _ in neurons]))
        return (
            f"Selection by {spec.criterion} finds {counted(len(neurons), 'neuron')} for {groups}, most in {where}.",
            "What zeroing them costs in their own texts is untested.",
        )
    elsewhere = mean_of_each(np.array(_in_other_texts(own, losses)))
    others = "" if np.isnan(elsewhere) else f", and the others' by {number(elsewhere)}"
    rise, random = (number(np.mean([row[name] for row in own])) for name in ("change", "random"))
    answer = (
        f"Zeroing the neurons of a group of texts moves its loss by {rise} nats a token{others} "
        f"(random neurons {random}; {counted(sum(row['n'] for row in own), 'text')})."
    )
    lows = [row["low"] for row in own if has_interval(row["low"])]
    if not lows:
        return answer, "The texts are too few for an interval."
    return answer, f"The {INTERVAL} is above 0 for {sum(low > 0 for low in lows)} of {groups_of_texts(len(own))}."


def _in_own_texts(losses: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row for row in losses if row["zeroed"].casefold() == row["tested"].casefold()]


def _in_other_texts(own: Sequence[dict[str, Any]], losses: Sequence[dict[str, Any]]) -> list[float]:
    """For each of the rows in `own`, the mean rise that the same neurons cause in the other groups' texts."""
    others = [[each["change"] for each in losses if each["zeroed"] == row["zeroed"] and each is not row] for row in own]
    return [float(np.mean(each)) if each else np.nan for each in others]


def _neurons(groups: Sequence[GroupNeurons], criterion: str) -> Table:
    rows = [
        {"layer": layer, "index": index, "group": each.group, criterion: value, "on": on, "on_elsewhere": elsewhere}
        for each in groups
        for (layer, index), value, on, elsewhere in zip(
            each.neurons, each.values, each.on, each.on_elsewhere, strict=True
        )
    ]
    formats = _GROUP | {"on": ColumnFormat("on there", "share"), "on_elsewhere": ColumnFormat("on elsewhere", "share")}
    sizes = ", ".join(f"{each.group} {len(each.neurons):,}" for each in groups)
    return Table.of_rows("neurons", "The neurons of each group of texts", rows, f"{sizes}.", formats)


def _by_layer(stored: StoredSelection) -> Chart:
    layers = tuple(range(stored.layers))
    counts = {each.group: Counter(layer for layer, _ in each.neurons) for each in stored.groups}
    series = tuple(Series.of(group, (own[layer] for layer in layers)) for group, own in counts.items())
    return Chart("layers", "Where they sit", "layer", "neurons", layers, series, "", pointed=True)


def _losses(stored: StoredSelection, measured: Sequence[Zeroed], seed: int) -> list[dict[str, Any]]:
    """Returns a row for each pair of a zeroed group and a tested group."""
    sums = {(each.zeroed, each.random): np.array(each.sums) for each in measured}
    if not sums:
        return []
    before = sums[None, False]
    tokens = np.array(measured[0].tokens)
    group_of = np.repeat([*stored.texts], [len(own) for own in stored.texts.values()])
    places = {each.group.casefold(): place for place, each in enumerate(stored.groups)}
    in_order = sorted(stored.texts, key=lambda name: places.get(name.casefold(), len(places)))
    rows = []
    for zeroed in (each.group for each in stored.groups if (each.group, True) in sums):
        rises = np.column_stack([sums[zeroed, False], sums[zeroed, True]]) - before[:, None]
        for tested in in_order:
            own = (group_of == tested) & (tokens > 0)
            if own.any():
                found = ratio_interval(rises[own], tokens[own], seed)
                row = {"zeroed": zeroed, "tested": tested, "change": found.value[0], "low": found.low[0]}
                row |= {"high": found.high[0], "random": found.value[1]}
                rows.append(row | {"before": before[own].sum() / tokens[own].sum(), "n": own.sum()})
    return Table.of_rows("", "", rows).records()


def _cross_table(losses: Sequence[dict[str, Any]], key: str, whose: str) -> Table:
    rows: dict[str, dict[str, Any]] = {}
    for each in losses:
        row = rows.setdefault(each["zeroed"], {"zeroed": each["zeroed"]})
        row[f"in {each['tested']}"] = round(each[key], 6) or 0.0
    title = f"Loss when a group of texts has {whose} zeroed"
    reading = f"The {RISE}. As many, from the same layers." if key == "random" else f"The {RISE}."
    return Table.of_rows("loss" if key == "change" else key, title, [*rows.values()], reading)


def _own_against_others(losses: Sequence[dict[str, Any]]) -> list[Panel]:
    """Charts each group's loss in its own texts beside the others', for the groups both zeroed and tested."""
    own = _in_own_texts(losses)
    if not own:
        return []
    change, low, high = (np.array([row[name] for row in own], float) for name in ("change", "low", "high"))
    series = (
        Series.of("in its own texts", change, low, high),
        Series.of("in the others'", _in_other_texts(own, losses)),
        Series.of("random, in its own", [row["random"] for row in own], reference=True),
    )
    own_mean, other_mean, random_mean = (number(np.mean(each.y)) for each in series)
    reading = f"On average {own_mean} in its own texts and {other_mean} in the others'; random ones cost {random_mean}."
    names = tuple(row["zeroed"] for row in own)
    return [
        Chart(
            "own",
            "What zeroing its neurons costs a group of texts",
            "group",
            RISE,
            names,
            series,
            reading,
            "bar",
            INTERVAL,
        )
    ]


def _overlap(groups: Sequence[GroupNeurons]) -> Table:
    rows = [
        {"group": each.group, "neurons": len(each.neurons), "attributed": each.attributed}
        | {"shared": each.shared if each.attributed else None, "chance": each.chance if each.attributed else None}
        for each in groups
    ]
    formats = _GROUP | {"attributed": ColumnFormat("by attribution"), "chance": ColumnFormat("by chance")}
    reading = "Attribution's are those of the scored facts in the language or set of that name, or else of all."
    return Table.of_rows("overlap", "Beside the neurons that attribution finds", rows, reading, formats)
