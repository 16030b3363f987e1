"""One pass over some texts, which notes for every neuron where it is highest and lowest, and how often it is on."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct, field

from kattr.engine.analysis.data import Chart, ColumnFormat, Series, Table, ViewData
from kattr.engine.analysis.headlines import NO_INTERVAL
from kattr.engine.experiments.account import Account, texts_named
from kattr.engine.experiments.finding import Finding, Step, notes_on, required
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.on_text.evaluation.behaviour import latest_evaluation
from kattr.engine.experiments.on_text.evaluation.judges import CHOICE, EITHER
from kattr.engine.experiments.on_text.sources import GROUP_OF_TEXTS, GroupBy, texts_from, unknown_notes
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.options import Option, Texts
from kattr.engine.records.runs import Priority, Run
from kattr.engine.records.scans import WINDOW, Corpus, Tally
from kattr.engine.records.sets import StoredSet, title_of
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, MAX_NAME_LENGTH, Item
from kattr.prompts.texts import GroupedText, check_file_sizes, filled
from kattr.store.store import Store

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

OWN_PROMPTS = 5000
_STEPS = 5000
_FEWEST_BYTES_A_STEP = 16_000
# A step's texts are tokenised at once, and a pause waits for its end. So a larger corpus takes more steps.
_MOST_BYTES_A_STEP = 100_000
_SECONDS_BETWEEN_SAVES = 30
_NO_GATE = "This model's gates were not found, so a neuron counts as on where its size is above its layer's mean."


class Scan(Spec, frozen=True, kw_only=True):
    """Scan texts: find every neuron's examples and rates.

    A file has a text to a line, or rows with a 'text' field. The inspector then shows each neuron's examples.
    """

    texts: Annotated[Texts, Option("Files or sets. Default: the workspace's own prompts.", argument=True)] = field(
        default=(), name="files"
    )
    by: GroupBy = ""
    replies: Annotated[bool, Option("Read the replies of the sets' latest evaluation, as right and wrong.")] = False

    def unused(self) -> dict[str, str]:
        if self.replies:
            return {"by": "with 'replies', which are grouped as right and wrong"}
        return {} if self.texts else {"by": "without files or sets to scan"}

    def check(self) -> None:
        if self.replies and (self.files or not self.texts):
            raise KattrError("'replies' needs sets that have been evaluated, and takes no files.")

    @property
    def derived_from(self) -> tuple[str, ...]:
        return ("texts",)


class PreparedScan(Scan, frozen=True, kw_only=True):
    corpus: Corpus = Corpus()
    evaluations: tuple[int, ...] = ()  # the runs whose replies it reads

    @property
    def reads_runs(self) -> tuple[int, ...]:
        return self.evaluations

    @property
    def texts_read(self) -> object:
        return self.corpus

    def check_repeatable(self, store: Store) -> None:
        store.scans.check_has(self.corpus)

    def still_stands(self, store: Store, run: Run) -> bool:
        """Returns whether the run is the model's latest scan, which is the one shown, and its tally is complete."""
        scope = store.models.scope(run.scope or 0)
        is_latest = run.id in [latest.id for latest, _ in store.scans.finished(scope.model)[:1]]
        tally = store.scans.tally(self.corpus, scope.id) if is_latest else None
        return bool(tally and tally.covered >= self.corpus.size)


class Scanned(Struct):
    tokens: list[int]  # for each group
    on: list[list[float]]  # [groups, layers]: the share of neurons, in the mean over tokens


def _prepare(spec: Scan, context: Context) -> Prepared:
    if spec.replies:
        return _prepare_replies(spec, context)
    names = [*(Path(file).name for file in spec.files), *(each.name for each in spec.subjects)]
    check_file_sizes([Path(file) for file in spec.files])
    read = () if names else context.available()
    texts = texts_from(context, spec.files, spec.subjects, spec.by) if names else _own(context, read)
    corpus = context.store.scans.add(texts)
    title = title_of(names or ["the workspace's prompts"])
    label = context.frozen(f"({title[: MAX_NAME_LENGTH - 2]})", [])
    return Prepared(f"scan {title}", PreparedScan.prepared(spec, corpus=corpus), [label], read=read)


def _prepare_replies(spec: Scan, context: Context) -> Prepared:
    found = [latest_evaluation(context.store, context.model, each.name, context.before) for each in spec.subjects]
    chats = {Settings.of(each.run).conversation for each in found}
    if len(chats) > 1:
        raise KattrError("Those sets were evaluated in different chats. Evaluate them together.")
    is_causal = bool(context.model and context.model.causal)
    if is_causal and any(each.judge in (CHOICE, EITHER) for each in found):
        raise KattrError(
            "By choice the model writes no reply. Evaluate with --judge answer, "
            "or split the set by reply and scan its parts."
        )

    def text_of(item: Item, reply: str) -> str:
        return item.prompt.partition(MASK)[0] + MASK + reply if is_causal else item.prompt.replace(MASK, reply)

    texts = [GroupedText(each.reply, text_of(item, each.text)) for own in found for item, each in own.behaviour.items()]
    corpus = context.store.scans.add(sorted(texts), is_causal, chats.pop())
    title = f"replies to {title_of([each.name for each in spec.subjects])}"
    prepared = PreparedScan.prepared(spec, corpus=corpus, evaluations=tuple(each.run.id for each in found))
    return Prepared(f"scan {title}", prepared, [context.frozen(f"({title[: MAX_NAME_LENGTH - 2]})", [])])


def _own(context: Context, sets: Sequence[StoredSet]) -> list[GroupedText]:
    """Returns an equal share of each set's prompts, as one group of texts."""
    share = range(math.ceil(OWN_PROMPTS / max(1, len(sets))))
    texts = dict.fromkeys(filled(item) for each in sets for item in context.store.sets.items(each, share))
    return [GroupedText("prompts", text) for text in [*texts][:OWN_PROMPTS]]


class _Progress:
    """A scan's tally, which is saved now and then. Each step extends it up to a given byte of the corpus."""

    def __init__(self, bench: Bench, corpus: Corpus, stride: int) -> None:
        self._bench = bench
        self._corpus = corpus
        self._stride = stride
        kept = bench.store.scans.tally(corpus, bench.scope)
        empty = Tally.empty(len(corpus.groups), bench.space.size, bench.network.gated)
        self._tally = kept if kept and kept.window == WINDOW else empty
        self._saved_bytes = self._tally.covered
        self._saved = time.monotonic()

    def reach(self, stop: int) -> Finding:
        while self._tally.covered < min(stop, self._corpus.size):
            texts = self._bench.texts
            start = self._tally.covered
            end = start + self._stride * texts.capacity
            self._tally = self._tally.joined(texts.tally(self._corpus, start, end), end)
            if time.monotonic() - self._saved > _SECONDS_BETWEEN_SAVES:
                self.save()
        return Finding()

    def end(self) -> Finding:
        self.reach(self._corpus.size)
        tokens = self._tally.tokens
        if not tokens.any():
            raise KattrError("The model reads no token in these texts that a scan counts.")
        self.save()
        on = self._tally.moments[2].reshape(len(tokens), *self._bench.space).mean(2) / tokens.clip(1)[:, None]
        notes = [_NO_GATE] if self._bench.texts.lacks_gate else []
        notes += unknown_notes(self._corpus, self._tally)
        return Finding(Scanned(tokens.astype(int).tolist(), on.tolist()), notes)

    def save(self) -> None:
        if self._tally.covered > self._saved_bytes:
            self._bench.store.scans.keep(self._corpus, self._bench.scope, self._tally)
        self._saved_bytes = self._tally.covered
        self._saved = time.monotonic()


def _plan(bench: Bench, spec: PreparedScan) -> list[Step]:
    size = spec.corpus.size
    stride = min(max(_FEWEST_BYTES_A_STEP, size // _STEPS), _MOST_BYTES_A_STEP)
    progress = _Progress(bench, spec.corpus, stride)
    bench.before_leaving.append(progress.save)
    return [*(partial(progress.reach, stop) for stop in range(stride, size, stride)), progress.end]


def _report(spec: PreparedScan, findings: Sequence[Finding]) -> ViewData:
    [found] = required(Scanned, findings)
    groups = spec.corpus.groups
    shares = [sum(own) / len(own) for own in found.on]
    reading = "Inspecting a neuron now shows its examples in these texts."
    if len(groups) > 1:
        reading += " You can also select the neurons that tell the groups of texts apart."
    columns = {"group": groups, "tokens": found.tokens, "on": shares}
    formats = {"group": ColumnFormat(GROUP_OF_TEXTS), "on": ColumnFormat("neurons on", "share")}
    table = Table("groups", "The texts", columns, reading, formats)
    series = tuple(Series.of(*each) for each in zip(groups, found.on, strict=True))
    layers = tuple(range(len(found.on[0])))
    chart = Chart("on", "Neurons that are on, by layer", "layer", "share", layers, series, "", shares=True)
    summary = {"texts": spec.corpus.texts, "tokens": sum(found.tokens)}
    caption = " · ".join([counted(spec.corpus.texts, "text"), counted(sum(found.tokens), "token")])
    on = sum(share * tokens for share, tokens in zip(shares, found.tokens, strict=True)) / sum(found.tokens)
    sample = f"{counted(sum(found.tokens), 'token')} of {counted(spec.corpus.texts, 'text')}"
    headline = (f"On average, {on:.0%} of the neurons are on at a token ({sample}, {NO_INTERVAL}).",)
    return ViewData((table, chart), table, f"n = {caption}", notes_on(findings), summary=summary, headline=headline)


def _methods(spec: PreparedScan, account: Account) -> list[str]:
    [found] = required(Scanned, account.findings)
    size = f"{counted(spec.corpus.texts, 'text')} ({counted(sum(found.tokens), 'token')})"
    reading = f"We ran it over {size}{texts_named(spec.texts)}, in {counted(len(spec.corpus.groups), 'group')}."
    if spec.replies:
        reading = (
            f"We ran it over its own replies to prompts{texts_named(spec.texts)}, {size}, "
            "grouped by whether they counted."
        )
    return [
        reading,
        "For every feed-forward neuron we recorded the passages with its highest and lowest activations and, "
        "in each group, its mean, its variance and how often it was on.",
    ]


JOB = Job(
    "scan",
    Scan,
    (Scanned,),
    _plan,
    _report,
    _prepare,
    PreparedScan,
    scores=False,
    settings=("model", "precision"),
    priority=Priority.LONG_RUN,
    methods=_methods,
)
