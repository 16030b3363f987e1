"""One neuron: where it scores, when it is active, and which words it promotes. Or one head: where it attends."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kattr.engine.analysis.data import ViewData
from kattr.engine.experiments.account import Account
from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.inspection import attention
from kattr.engine.experiments.inspection.methods import methods
from kattr.engine.experiments.inspection.report import report
from kattr.engine.experiments.inspection.spec import Inspected, Inspection, PreparedInspection
from kattr.engine.experiments.inspection.steps import measure
from kattr.engine.experiments.inspection.uses import prepare_inspection
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.records.runs import Priority
from kattr.engine.records.space import are_heads

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def _prepare(spec: Inspection, context: Context) -> Prepared:
    return (attention.prepare if are_heads(spec.neurons) else prepare_inspection)(spec, context)


def _plan(bench: Bench, spec: PreparedInspection) -> list[Step]:
    return [partial(attention.measure if are_heads(spec.neurons) else measure, bench, spec)]


def _report(spec: PreparedInspection, findings: Sequence[Finding]) -> ViewData:
    return (attention.report if are_heads(spec.neurons) else report)(spec, findings)


def _methods(spec: PreparedInspection, account: Account) -> list[str]:
    return (attention.methods if are_heads(spec.neurons) else methods)(spec, account)


JOB = Job(
    "inspection",
    Inspection,
    (Inspected, attention.Attended),
    _plan,
    _report,
    _prepare,
    PreparedInspection,
    command="inspect",
    scores=False,
    priority=Priority.AT_ONCE,
    methods=_methods,
)
