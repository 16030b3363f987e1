"""Where the texts of an experiment come from: files, prompt sets or an earlier scan."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from kattr.engine.analysis.wording import listed
from kattr.engine.experiments.job import Context
from kattr.engine.records.options import Option
from kattr.engine.records.runs import Run
from kattr.engine.records.scans import Corpus, Tally
from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.texts import GroupedText, group_names, has_fields, texts_in_file, texts_in_sets
from kattr.store.scan_files import MOST_GROUPS

NO_SCAN = "No text has been scanned with this model yet."
GROUP_OF_TEXTS = "group of texts"  # said in full, since a group is otherwise one of neurons
RISE = "rise in loss, nats a token"
_MANY_UNKNOWN = 0.02  # of the tokens
_LONGEST_SAMPLED = 2000  # characters; a loss is measured only on a text's start

MOST_TEXTS = 1000  # of a test, in each group
GroupBy = Annotated[
    str, Option("What names a group of texts. Default: the language, or the file or set.", metavar="FIELD")
]


class FinishedScan(NamedTuple):
    run: Run
    corpus: Corpus
    tally: Tally


def texts_from(
    context: Context, files: Sequence[str], sets: Sequence[StoredSet], by: str, groups: Collection[str] = ()
) -> Iterator[GroupedText]:
    paths = [Path(file) for file in files]
    if by.strip() and paths and not sets and not any(map(has_fields, paths)):
        raise KattrError(f"Plain text has no field '{by.strip()}'. Each file is a group of texts.")
    for path, name in zip(paths, group_names(paths), strict=True):
        yield from texts_in_file(path, by, name)
    yield from texts_in_sets([context.store.sets.load(each) for each in sets], by, groups)


def sample_of(texts: Iterable[GroupedText], most: int, seed: int) -> dict[str, list[str]]:
    """Returns up to `most` distinct texts of each group, chosen by hash so that their order does not matter."""
    names: dict[str, str] = {}
    kept: dict[str, list[tuple[bytes, str]]] = defaultdict(list)
    for group, whole in texts:
        own = kept[names.setdefault(group.casefold(), group)]
        if len(names) > MOST_GROUPS:
            raise KattrError(f"The test has more than {MOST_GROUPS} groups of texts, the limit.")
        entry = (hashlib.sha256(f"{seed} {whole}".encode()).digest(), whole[:_LONGEST_SAMPLED])
        if (len(own) < most or entry > own[0]) and entry not in own:
            add = heapq.heappush if len(own) < most else heapq.heapreplace
            add(own, entry)
    return {group: [text for _, text in sorted(own)] for group, own in kept.items()}


def scan_checker(context: Context, corpus: Corpus) -> Callable[[str], bool]:
    """Returns a function that tells whether the scan had a text. It keeps only hashes, as a corpus may be large."""

    @cache
    def hashes() -> np.ndarray:
        texts = (text[:_LONGEST_SAMPLED] for _, _, text in context.store.scans.texts(corpus, 0, corpus.size))
        found = np.fromiter(map(hash, texts), np.int64)
        found.sort()
        return found

    def was_scanned(text: str) -> bool:
        wanted = hash(text[:_LONGEST_SAMPLED])
        return wanted in hashes()[hashes().searchsorted(wanted) :][:1]

    return was_scanned


def finished_scan(context: Context, number: int | None = None) -> FinishedScan | None:
    """Returns the model's latest scan, or the numbered one. It is None if there is none, or its tally is outdated."""
    scan = _any_scan(context, number)
    return scan if scan and context.model and scan.tally.holds_for(context.model) else None


def required_scan(context: Context, number: int | None = None) -> FinishedScan:
    if scan := finished_scan(context, number):
        return scan
    reason = why_no_scan(context, number)
    raise KattrError(f"{reason} 'kattr scan' does that." if reason == NO_SCAN else reason)


def why_no_scan(context: Context, number: int | None = None) -> str:
    if scan := _any_scan(context, number):
        return (
            f"An earlier kattr made scan {scan.run.id}, and its values would mislead on this model. "
            f"'kattr history again {scan.run.id}' reads the same texts again."
        )
    return NO_SCAN


def _any_scan(context: Context, number: int | None) -> FinishedScan | None:
    scans = context.store.scans.finished(context.model) if context.model else []
    for run, corpus in scans:
        if context.before and run.id >= context.before:
            continue
        tally = context.store.scans.tally(corpus, run.scope or 0) if number in (None, run.id) else None
        if tally and tally.covered >= corpus.size:
            return FinishedScan(run, corpus, tally)
    if number is not None:
        raise KattrError(f"Run {number} is not a finished scan with this model, in this workspace.")
    return None


def unknown_notes(corpus: Corpus, tally: Tally) -> list[str]:
    """Warns of groups with many unknown tokens, whose neurons would only be those of the unknown token."""
    shares = zip(corpus.groups, tally.unknown / tally.tokens.clip(1), strict=True)
    many = [f"{group} ({share:.0%})" for group, share in shares if share >= _MANY_UNKNOWN]
    return [f"The model reads many tokens as unknown in {listed(many)}."] if many else []


def groups_of_texts(count: int) -> str:
    return f"{counted(count, 'group')} of texts"
