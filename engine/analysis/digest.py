"""A scored set as columns: a row for each prompt, and the top neurons of their targets."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from kattr.engine.analysis.sparse import FactNeurons, TopNeurons
from kattr.prompts.items import Item

# Digests are kept on disk. Raise this with any change to what one holds, to the flags or to `Item.fact_key_in`.
DIGEST_EDITION = 3
# These are properties of `Scored`.
FLAGS = ("dense", "known", "indistinct", "token_warnings", "imprecise")
_ROW = np.dtype(
    [
        ("position", "<i4"),  # in the list
        ("fact", "<i8"),  # the hash of its key
        ("relation", "<i4"),  # a place in `labels`
        ("language", "<i4"),  # a place in `labels`
        ("floor", "<f4"),  # the lowest t for which both of its forms kept enough scores
        *((flag, "?") for flag in FLAGS),
    ]
)


class Page(NamedTuple):
    """What a digest is made from. Each column has a value for each of some scored prompts."""

    positions: Sequence[int]
    items: Iterable[Item]
    flags: Mapping[str, Any]
    target_is_dense: Sequence[bool]
    top_neurons: Sequence[bytes]
    top_scores: Sequence[bytes]
    foil_top_scores: Sequence[bytes]  # empty unless the foil has a result of its own, which is not dense


@dataclass(frozen=True, eq=False)
class Digest:
    table: np.ndarray  # of `_ROW`
    top: TopNeurons  # for each row of the table
    labels: list[str]
    absolute: bool
    lowest: float  # the level at or below which top neurons were dropped
    rows: np.ndarray  # those of the table that this set has; a part of a set shares the other fields with the whole

    def serves(self, absolute: bool, t: float) -> bool:
        return absolute == self.absolute and t >= self.lowest

    def column(self, name: str) -> np.ndarray:
        return self.table[name][self.rows]

    def where(self, wanted: np.ndarray) -> "Digest":
        return replace(self, rows=self.rows[wanted])

    @cached_property
    def facts(self) -> np.ndarray:
        """Each prompt's fact. Facts are numbered in the order of their first prompts."""
        _, firsts, places = np.unique(self.column("fact"), return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[places]

    @cached_property
    def first_of_facts(self) -> np.ndarray:
        """The row of each fact's first prompt."""
        return self.table[self.rows[np.unique(self.facts, return_index=True)[1]]]

    def fact_neurons(self, p: float, t: float, with_levels: bool) -> FactNeurons:
        facts = np.full(len(self.table), -1)
        facts[self.rows] = self.facts
        return self.top.by_fact(facts, p, t, with_levels)

    def arrays(self) -> dict[str, np.ndarray]:
        rest = json.dumps([self.labels, self.absolute, self.lowest]).encode()
        return {"table": self.table, "rest": np.array(rest), **vars(self.top)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Digest":
        top = TopNeurons(*(arrays[field.name] for field in fields(TopNeurons)))
        labels, absolute, lowest = json.loads(arrays["rest"].item())
        return cls(arrays["table"], top, labels, absolute, lowest, np.arange(len(top.counts)))


def digest_of(pages: Iterable[Page], kind: str, absolute: bool, lowest: float) -> Digest:
    """Joins pages of results into one digest. There must be at least one page, which may be empty."""
    hashed = cache(fact_hash)
    labels: dict[str, int] = defaultdict(lambda: len(labels))
    tables = []
    tops = []
    for page in pages:
        top = TopNeurons.of(page.top_neurons, page.top_scores, absolute, lowest)
        foil_floors = TopNeurons.of([], page.foil_top_scores, absolute, np.inf).floors
        facts, relations, languages = [], [], []
        for item in page.items:
            facts.append(hashed(item.fact_key_in(kind)))
            relations.append(labels[item.relation])
            languages.append(labels[item.language])
        table = np.zeros(len(facts), _ROW)
        table["position"] = page.positions
        table["fact"] = facts
        table["relation"] = relations
        table["language"] = languages
        table["floor"] = np.maximum(np.where(page.target_is_dense, 0, top.floors), foil_floors)
        for flag in FLAGS:
            table[flag] = page.flags[flag]
        tables.append(table)
        tops.append(vars(top).values())
    top = TopNeurons(*map(np.concatenate, zip(*tops, strict=True)))
    return Digest(np.concatenate(tables), top, [*labels], absolute, lowest, np.arange(len(top.counts)))


def fact_hash(key: tuple[str, ...]) -> int:
    """Hashes a fact's key. Unlike `hash`, the result is the same in every process."""
    return int.from_bytes(blake2b("\0".join(key).encode(), digest_size=7).digest())
