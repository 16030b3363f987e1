"""A neuron's activation on each token of a typed text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Struct

from kattr.engine.analysis.data import ColumnFormat, Table, TokenText, TokenTexts, ViewData
from kattr.engine.analysis.wording import number
from kattr.engine.experiments.account import Account, neurons_named
from kattr.engine.experiments.finding import Finding, Step, required
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.on_text.sources import finished_scan
from kattr.engine.experiments.spec import Spec
from kattr.engine.records.options import Neurons, Option
from kattr.engine.records.runs import Priority
from kattr.engine.records.scans import ActivationSpread
from kattr.engine.records.space import neurons_in_brief
from kattr.engine.scoring.settings import MODEL_SETTINGS
from kattr.prompts.display import counted, shortened
from kattr.prompts.items import as_text

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench

IN_RANGE = ColumnFormat("in its range", "share")


class Activations(Spec, frozen=True, kw_only=True):
    """Show activations: neurons' values on each token of a text."""

    text: Annotated[str, Option("Any text.", argument=True)]
    neurons: Annotated[Neurons, Option("Such as L9:1234, or a group's name.", flag="--neuron")]

    def check(self) -> None:
        as_text("text", self.text)

    @property
    def reads_scan(self) -> bool:
        return len(self.neurons) == 1


class PreparedActivations(Activations, frozen=True, kw_only=True):
    DESCRIBES_MODEL = True
    stored: ActivationSpread | None = None  # from the latest scan at the time that the run was queued


class Activated(Struct):
    pieces: list[str]
    values: list[float]
    own: tuple[int, int]  # the text's tokens, without those that the tokenizer adds and a causal model's first
    gated: bool = False


def spread_reading(spread: ActivationSpread) -> str:
    return (
        f"In the scan it ran from {number(spread.lowest)} to {number(spread.highest)}, with a mean of "
        f"{number(spread.mean)} and a deviation of {number(spread.deviation)}. It was on for {spread.on:.1%} of tokens."
    )


def _prepare(spec: Activations, context: Context) -> Prepared:
    scan = finished_scan(context) if spec.reads_scan else None
    spread = None
    if scan and context.model:
        [neuron] = context.model.space.ravel(spec.neurons)
        spread = scan.tally.spread_of(neuron)
    name = f"{neurons_in_brief(spec.neurons)} on {shortened(spec.text, 40)}"
    return Prepared(name, PreparedActivations.prepared(spec, stored=spread), [context.frozen("(typed)", [])])


def _plan(bench: Bench, spec: Activations) -> list[Step]:
    return [partial(_measure, bench, spec)]


def _measure(bench: Bench, spec: Activations) -> Finding:
    passage = bench.texts.whole_passage(spec.text)
    values = bench.texts.activations(passage, bench.space.ravel(spec.neurons))
    is_one_token = passage.own.start == passage.own.stop
    own = (0, 1) if is_one_token else (passage.own.start, passage.own.stop)
    return Finding(Activated(bench.texts.pieces(passage), values, own, bench.network.gated))


def _report(spec: PreparedActivations, findings: Sequence[Finding]) -> ViewData:
    [found] = required(Activated, findings)
    spread = spec.stored
    peak = _peak(found)
    headline = [_answer(spec, found, peak)]
    reading = ""
    columns: dict[str, Any] = {"position": range(len(found.pieces)), "text": found.pieces, "activation": found.values}
    scale = max(map(abs, found.values[slice(*found.own)]))
    if spread:
        columns["in_range"] = [spread.share_at(value) for value in found.values]
        headline.append(f"That is {columns['in_range'][peak]:.0%} of its range in the scan.")
        reading = spread_reading(spread)
        scale = spread.furthest
    coloured = TokenText(tuple(found.pieces), tuple(found.values), scale=scale)
    formats = {"text": ColumnFormat("token"), "activation": ColumnFormat("activation", "bar"), "in_range": IN_RANGE}
    table = Table("tokens", "Each token", columns, "", formats)
    whose = neurons_in_brief(spec.neurons)
    if len(spec.neurons) > 1:
        whose += ", their mean size" if found.gated else ", their mean"
    panels = (TokenTexts("text", "Activations", "activation", (coloured,), reading), table)
    caption = f"{whose} · {counted(len(table), 'token')}"
    return ViewData(panels, table, caption, summary={"tokens": table.records()}, headline=tuple(headline))


def _peak(found: Activated) -> int:
    """Returns the place of the text's strongest token."""
    strengths = [abs(value) for value in found.values] if found.gated else found.values
    return max(range(*found.own), key=strengths.__getitem__)


def _answer(spec: Activations, found: Activated, peak: int) -> str:
    subject = neurons_in_brief(spec.neurons)
    if len(spec.neurons) > 1:
        subject = f"The {'mean size' if found.gated else 'mean'} of {len(spec.neurons):,} neurons"
    if found.gated:
        extreme = "furthest from 0"
    elif found.values[peak] > 0:
        extreme = "highest"
    else:
        extreme = "nowhere above 0, and highest"
    where = f"on “{found.pieces[peak].strip()}”, at {number(found.values[peak])}"
    return f"{subject} is {extreme} {where} ({counted(len(range(*found.own)), 'token')} of one text)."


def _methods(spec: PreparedActivations, account: Account) -> list[str]:
    [found] = required(Activated, account.findings)
    text = shortened(spec.text, 200)
    sentences = [f"We read the activation of {neurons_named(spec.neurons)} on each token of the text “{text}”."]
    if len(spec.neurons) > 1:
        sentences.append(f"We report the neurons' mean {'absolute value' if found.gated else 'value'}.")
    if spec.stored:
        sentences.append("Values are also given as shares of the neuron's range over a scan of other texts.")
    return sentences


JOB = Job(
    "activations",
    Activations,
    (Activated,),
    _plan,
    _report,
    _prepare,
    PreparedActivations,
    scores=False,
    settings=MODEL_SETTINGS,
    priority=Priority.AT_ONCE,
    methods=_methods,
)
