"""Selects neurons from a scan, compares them with stored scores, and samples the test. None of this needs the model."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from kattr.engine.analysis.by_activation import OwnNeurons, by_contrast, by_lape
from kattr.engine.analysis.sparse import fact_neurons
from kattr.engine.analysis.wording import listed
from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.experiments.on_text.selection.spec import (
    ActivationSelection,
    GroupNeurons,
    PreparedSelection,
    StoredSelection,
)
from kattr.engine.experiments.on_text.sources import (
    FinishedScan,
    required_scan,
    sample_of,
    scan_checker,
    texts_from,
    unknown_notes,
)
from kattr.engine.records.results import Summary
from kattr.engine.records.scans import Corpus
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Space
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.texts import GroupedText

_PROMPTS_A_SET = 5000
_ALL = ""  # the key for the prompts of all groups together


def prepare(spec: ActivationSelection, context: Context) -> Prepared:
    scan = required_scan(context, spec.scan)
    assert context.model
    names = scan.corpus.groups
    if np.count_nonzero(scan.tally.tokens) < 2:
        raise KattrError(f"Scan {scan.run.id} has one group of texts. Scan several files, or texts that name a group.")
    chosen = by_lape(scan.tally) if spec.criterion == "lape" else by_contrast(scan.tally, spec.top)
    scored = [each for each in context.around() if context.store.results.count_scored(context.scope, each)]
    attributed, notes = _attributed(spec, context, scored)
    notes += unknown_notes(scan.corpus, scan.tally)
    is_matched = any(name.casefold() in attributed for name in names)
    if attributed and not is_matched:
        notes.append("No scored set or language is named as a group of texts is, so each is set beside all prompts.")
    groups = tuple(
        _group(scan, place, own, attributed.get(names[place].casefold() if is_matched else _ALL), context.model.space)
        for place, own in enumerate(chosen)
    )
    texts, seen = _test_texts(spec, context, scan.corpus)
    if seen:
        notes.append(f"Left {counted(seen, 'text')} out of the test, since the scan had them.")
    if spec.test and not texts:
        raise KattrError("The test needs other texts than those that were scanned.")
    if texts and not {name.casefold() for name in names} & {name.casefold() for name in texts}:
        notes.append(f"No tested group of texts is one of the scan's ({listed(names)}), so none is tested on its own.")
    stored = StoredSelection(context.model.layers, groups, texts, tuple(notes))
    spec = PreparedSelection.prepared(msgspec.structs.replace(spec, scan=scan.run.id), stored=stored)
    name = f"select by {spec.criterion} from scan {scan.run.id}"
    return Prepared(name, spec, context.store.runs.subjects(scan.run), read=scored)


def _test_texts(spec: ActivationSelection, context: Context, corpus: Corpus) -> tuple[dict[str, list[str]], int]:
    """Returns a sample of the test's texts that the scan did not have, and the number that it did have."""
    was_scanned = scan_checker(context, corpus)
    seen: set[int] = set()

    def unseen() -> Iterator[GroupedText]:
        for each in texts_from(context, spec.files, spec.subjects, spec.by, corpus.groups):
            if was_scanned(each.text):
                seen.add(hash(each))
            else:
                yield each

    sample = sample_of(unseen(), spec.limit, spec.seed)
    return sample, len(seen)


def _group(
    scan: FinishedScan, place: int, own: OwnNeurons, attributed: np.ndarray | None, space: Space
) -> GroupNeurons:
    tokens = scan.tally.tokens
    on = scan.tally.moments[2][:, own.neurons]
    rates = (on[place] / max(1, tokens[place]), (on.sum(0) - on[place]) / (tokens.sum() - tokens[place]))
    values, there, elsewhere = (tuple(each.tolist()) for each in (own.values, *rates))
    group = GroupNeurons(scan.corpus.groups[place], space.neurons(own.neurons), values, there, elsewhere)
    if attributed is None:
        return group
    ours, theirs = (np.bincount(space.layers_of(each), minlength=space.layers) for each in (own.neurons, attributed))
    shared = len(np.intersect1d(own.neurons, attributed))
    chance = float(ours @ theirs / space.width)
    return msgspec.structs.replace(group, attributed=len(attributed), shared=shared, chance=chance)


def _attributed(
    spec: ActivationSelection, context: Context, scored: list[StoredSet]
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Returns the neurons of the scored facts, for each language, for each set and for all, and some notes."""
    store = context.store
    facts: dict[tuple[str, str, tuple[str, ...]], list[Summary]] = defaultdict(list)
    for stored in scored:
        items = store.sets.items(stored, range(_PROMPTS_A_SET))
        for item, summary in zip(items, store.results.first_summaries(context.scope, items), strict=True):
            if summary:
                facts[stored.name, item.language, item.fact_key_in(stored.kind)].append(summary)
    found: dict[str, list[np.ndarray]] = defaultdict(list)
    cut = 0
    for (name, language, _), summaries in facts.items():
        _, neurons, levels, [floor] = fact_neurons([summaries], spec.p, False)
        cut += float(floor) > spec.t
        for key in {name.casefold(), language.casefold(), _ALL}:
            found[key].append(neurons[levels > np.float32(spec.t)])
    notes = [f"For {counted(cut, 'fact')}, attribution's neurons are cut to each prompt's top 256."] if cut else []
    if large := [each.name for each in scored if each.size > _PROMPTS_A_SET]:
        notes.append(f"Attribution's neurons are of the first {_PROMPTS_A_SET:,} prompts of {listed(large)}.")
    if not facts:
        notes.append("No prompt is scored under these settings, so there is no attribution to compare with.")
    return {key: np.unique(np.concatenate(own)).astype(int) for key, own in found.items()}, notes
