"""The atlas as tables: of pairs of languages, of languages, of facts and of neurons."""

from typing import Any

import numpy as np

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.data import ColumnFormat, Table
from kattr.engine.analysis.intervals import INTERVAL, mean_of_each, means_with_gaps
from kattr.engine.analysis.parameters import MEASURES
from kattr.engine.analysis.wording import listed
from kattr.prompts.display import counted

_MOST_NEURONS = 500
_ENDS = {"low": ColumnFormat("from"), "high": ColumnFormat("to")}
_PAIR = {"a": ColumnFormat("language"), "b": ColumnFormat("with"), "n": ColumnFormat("facts")}
_SAME_AND_OTHER = {"same": ColumnFormat("same fact", "bar"), "other": ColumnFormat("other facts")}


class LanguagePairs:
    """For each pair of languages, means over all facts and over three kinds of them."""

    def __init__(self, overlaps: LanguageOverlaps) -> None:
        atlas = overlaps.atlas
        kinds = {
            "all": np.ones_like(atlas.same_tokens),
            "same_tokens": atlas.same_tokens,
            "other_tokens": ~atlas.same_tokens,
            "known": atlas.in_both(atlas.known),
        }
        among = np.stack([*kinds.values()], 1)
        self._measure = MEASURES[overlaps.parameters.measure]
        self._kinds = [*kinds]
        self._names = [np.array(atlas.languages, object)[side] for side in atlas.pairs]
        self.same = means_with_gaps(np.where(among, overlaps.same[:, None], np.nan))  # [kinds, pairs]
        self._other = mean_of_each(overlaps.other.T, among.transpose(1, 2, 0))

    def table(self) -> Table:
        reading = (
            f"Mean {self._measure} of every fact that both languages have, each with equally many prompts in all, "
            f"and its {INTERVAL} over facts."
        )
        return Table("matched", "Each pair of languages", self._columns(0), reading, _PAIR | _SAME_AND_OTHER | _ENDS)

    def by_kind(self) -> Table:
        """A row for each pair and kind that has facts."""
        cases = np.array(["same answer", "translated answer", "known in both"], object)
        pairs, kinds = np.nonzero(self.same.n[1:].T)
        same = self.same.at((kinds + 1, pairs))
        columns = {"a": self._names[0][pairs], "b": self._names[1][pairs], "case": cases[kinds], "n": same.n}
        columns |= {"overlap": same.value, "low": same.low, "high": same.high, "other": self._other[kinds + 1, pairs]}
        formats = _PAIR | _ENDS | _SAME_AND_OTHER | {"overlap": ColumnFormat(self._measure, "bar")}
        reading = "The same answer has the same tokens in both languages."
        return Table("pairs", "Each pair, by answer and by what is known", columns, reading, formats)

    def records(self) -> list[dict[str, Any]]:
        whole: list[dict[str, Any]] = self.table().records()
        for place, kind in enumerate(self._kinds[1:], 1):
            columns = {name: column for name, column in self._columns(place).items() if name not in ("a", "b")}
            for record, part in zip(whole, Table("", "", columns).records(), strict=True):
                record[kind] = part
        return whole

    def _columns(self, kind: int) -> dict[str, np.ndarray]:
        same = self.same.at(kind)
        names = {"a": self._names[0], "b": self._names[1]}
        return names | {"n": same.n, "same": same.value, "low": same.low, "high": same.high, "other": self._other[kind]}


def of_languages(overlaps: LanguageOverlaps) -> Table:
    atlas = overlaps.atlas
    facts = atlas.present.sum(0)
    known = atlas.known.sum(0)
    involved = [(atlas.pairs[0] == place) | (atlas.pairs[1] == place) for place in range(len(facts))]
    columns: dict[str, Any] = {"language": atlas.languages, "facts": facts, "known": known}
    for name, values in {"same": overlaps.same, "other": overlaps.other}.items():
        columns[name] = [mean_of_each(mean_of_each(values[:, pairs])) for pairs in involved]
    columns["neurons"] = mean_of_each(atlas.by_cell(overlaps.sizes, np.nan).T)
    most = listed(f"{atlas.languages[place]} {known[place]:,}" for place in np.argsort(-known, kind="stable"))
    formats = _SAME_AND_OTHER | {"neurons": ColumnFormat("neurons a fact")}
    return Table("languages", "Each language, with all the others", columns, f"Facts that it knows: {most}", formats)


def of_facts(overlaps: LanguageOverlaps) -> Table:
    atlas = overlaps.atlas
    same = mean_of_each(overlaps.same)
    columns: dict[str, Any] = {
        "fact": np.array(atlas.names, object),
        "same": same,
        "other": mean_of_each(overlaps.other),
        "languages": atlas.present.sum(1),
        "known": atlas.known.sum(1),
        "same_tokens": atlas.same_tokens.sum(1) / atlas.in_both(atlas.present).sum(1),
    }
    order = np.argsort(-same, kind="stable")
    formats = {"known": ColumnFormat("known in"), "same_tokens": ColumnFormat("same answer", "share")}
    reading = "Means over its pairs of languages. A row opens its fact."
    ordered = {name: column[order] for name, column in columns.items()}
    return Table("facts", "Each fact", ordered, reading, _SAME_AND_OTHER | formats, opens="fact")


def of_neurons(overlaps: LanguageOverlaps, fact: int | None = None) -> Table:
    """The neurons that two languages or more select for any one fact, or for this fact."""
    atlas = overlaps.atlas
    uses = overlaps.uses
    among = atlas.present.sum(1)[uses.facts]
    in_most = 2 * uses.languages > among
    served = np.bincount(uses.neurons[in_most], minlength=atlas.space.size)
    rows = np.flatnonzero((uses.languages > 1) & (fact is None or uses.facts == fact))
    rows = rows[np.lexsort((-uses.spellings[rows], -uses.languages[rows]))][:_MOST_NEURONS]
    layers, indices = atlas.space.unravel(uses.neurons[rows])
    columns: dict[str, Any] = {"layer": layers, "index": indices, "languages": uses.languages[rows], "of": among[rows]}
    if fact is None:
        columns["fact"] = [atlas.names[place] for place in uses.facts[rows]]
        count = len(np.unique(uses.facts[in_most]))
        reading = f"{count:,} of {counted(len(atlas.keys), 'fact')} have a neuron in over half of their languages."
    else:
        reading = f"{counted(int(in_most[rows].sum()), 'neuron')} in over half of its languages."
    columns |= {"spellings": uses.spellings[rows], "other_facts": served[uses.neurons[rows]] - in_most[rows]}
    formats = {"spellings": ColumnFormat("answer's spellings"), "other_facts": ColumnFormat("other facts served")}
    return Table("neurons", "Neurons that serve a fact in most languages", columns, reading, formats)
