"""The one step of an inspection: what only the model can say about a neuron."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from kattr.engine.experiments.controls import highest
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.inspection.spec import Example, Inspected, PreparedInspection, ScannedUses, Word
from kattr.engine.records.places import ANSWER, PLACE_WORDS
from kattr.engine.records.space import only_neurons
from kattr.prompts.items import MASK

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


_WORDS = 20
_CONTEXTS = 16
_AROUND = 64  # tokens, on each side of an example's extreme
_LEAD = 8  # tokens before those, which are shown without values
# A neuron below this share of its peak in the scan does not fire on the prompts, so its sign there is chance.
_SILENT_SHARE = 0.1


def measure(bench: Bench, spec: PreparedInspection) -> Finding:
    items = bench.subjects[0].items
    cases, _ = bench.cases(items)
    [number] = bench.space.ravel(spec.neurons)
    activations = bench.firing(cases)[:, number]
    by_item = dict(zip((case.item for case in cases), activations.tolist(), strict=True))
    scanned = spec.stored.scanned
    sign, signed_by = _sign(bench, activations[:_CONTEXTS], scanned)
    queries = [case.query for case in cases[:_CONTEXTS]] or [bench.tokeniser.read_unanswered(MASK).query]
    logits = bench.direct_effect(only_neurons(spec.neurons)[0], sign, queries)
    logits -= logits.mean()  # adding the same to every logit changes nothing
    promotes = _words(bench, logits, highest(logits, _WORDS))
    suppresses = _words(bench, logits, highest(-logits, _WORDS))
    found = Inspected([by_item.get(item) for item in items], promotes, suppresses, sign=sign, signed_by=signed_by)
    if bench.network.gated and not signed_by:
        found.promotes = found.suppresses = []
    if scanned and bench.store.scans.has(scanned.corpus):
        found.highest = [_example(bench, scanned, place, number, 1) for place in scanned.highest]
        found.lowest = [_example(bench, scanned, place, number, -1) for place in scanned.lowest]
        # Rounding differs from batch to batch, and could leave near ties out of order.
        found.highest.sort(key=lambda each: -each.values[each.position])
        found.lowest.sort(key=lambda each: each.values[each.position])
    if bench.settings.at == ANSWER:
        return Finding(found)
    means = "means weighted by each token's effect" if bench.network.gated else "means"
    return Finding(found, [f"Scores are sums, and activations are {means}, {PLACE_WORDS[bench.settings.at]}."])


def _sign(bench: Bench, activations: np.ndarray, scanned: ScannedUses | None) -> tuple[int, str]:
    """Returns the sign with which a gated neuron fires, and where that was seen, or "" if it is unknown."""
    if not bench.network.gated:
        return 1, ""
    if scanned and np.abs(activations).max(initial=0) < _SILENT_SHARE * scanned.spread.furthest:
        return scanned.spread.sign, "in the scan"
    if not len(activations):
        return 1, ""
    return int(bench.signs(activations[:, None])[0]), "on these prompts"


def _example(bench: Bench, scanned: ScannedUses, place: int, neuron: int, sign: int) -> Example:
    """Reads one passage of the scan as an example. Of a long text it keeps only the tokens around the extreme."""
    texts = bench.texts
    passage, text = texts.passage_at(scanned.corpus, place, scanned.window)
    own = passage.own
    values = texts.activations(passage, np.array([neuron]))
    position = own.start + int(np.argmax(sign * np.array(values[own])))
    shown = slice(max(own.start, position - _AROUND), min(own.stop, position + _AROUND))
    lead = texts.decoded(passage.token_ids[max(0, shown.start - _LEAD) : shown.start])
    if shown != own or len(bench.source.plain_tokeniser.passages(text, scanned.window)) > 1:
        text = texts.decoded(passage.token_ids[max(0, shown.start - _LEAD) : shown.stop])
    group = scanned.corpus.groups[passage.group]
    return Example(text, group, texts.pieces(passage)[shown], values[shown], position - shown.start, lead)


def _words(bench: Bench, logits: np.ndarray, tokens: np.ndarray) -> list[Word]:
    texts = bench.tokeniser.words(tokens.tolist())
    return [Word(text, logit) for text, logit in zip(texts, logits[tokens].tolist(), strict=True)]
