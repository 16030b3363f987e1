"""The one step of an inspection: what only the model can say about a neuron."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.experiments.controls import highest
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.inspection.spec import Example, Inspected, Inspection, Word
from kattr.engine.records.places import ANSWER, PLACE_WORDS
from kattr.engine.records.scans import Corpus
from kattr.prompts.items import MASK

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


_WORDS = 20
_CONTEXTS = 16


def plan(bench: Bench, spec: Inspection) -> list[Step]:
    return [partial(_inspect, bench, spec)]


def _inspect(bench: Bench, spec: Inspection) -> Finding:
    items = bench.subjects[0].items
    cases, _ = bench.cases(items)
    [number] = bench.space.ravel(spec.neurons)
    by_item = dict(zip((case.item for case in cases), bench.activations(cases)[:, number].tolist(), strict=True))
    queries = [case.query for case in cases[:_CONTEXTS]] or [bench.tokeniser.read_unanswered(MASK).query]
    logits = bench.direct_effect(spec.neurons[0], queries)
    logits -= logits.mean()  # adding the same to every logit changes nothing
    promotes = _words(bench, logits, highest(logits, _WORDS))
    suppresses = _words(bench, logits, highest(-logits, _WORDS))
    at = bench.settings.at
    notes = [] if at == ANSWER else [f"Scores are sums, and activations are means, {PLACE_WORDS[at]}."]
    found = Inspected([by_item.get(item) for item in items], promotes, suppresses)
    if (scanned := spec.stored.scanned) and bench.scans.has(scanned.corpus):
        found.highest = [_example(bench, scanned.corpus, place, number, 1) for place in scanned.highest]
        found.lowest = [_example(bench, scanned.corpus, place, number, -1) for place in scanned.lowest]
        # Rounding differs from batch to batch, and could leave near ties out of order.
        found.highest.sort(key=lambda each: -each.values[each.position])
        found.lowest.sort(key=lambda each: each.values[each.position])
    return Finding(found, notes)


def _example(bench: Bench, corpus: Corpus, place: int, neuron: int, sign: int) -> Example:
    texts = bench.texts
    passage, text = texts.passage_at(corpus, place)
    values = texts.activations(passage, np.array([neuron]))[passage.own]
    position = int(np.argmax(sign * np.array(values)))
    return Example(text, corpus.groups[passage.group], texts.pieces(passage)[passage.own], values, position)


def _words(bench: Bench, logits: np.ndarray, tokens: np.ndarray) -> list[Word]:
    texts = bench.tokeniser.words(tokens.tolist())
    return [Word(text, logit) for text, logit in zip(texts, logits[tokens].tolist(), strict=True)]
