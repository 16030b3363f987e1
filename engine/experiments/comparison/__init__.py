"""Scores a sample by every method: how far their top neurons agree, how much those matter, and what each costs."""

from kattr.engine.experiments.comparison.report import report
from kattr.engine.experiments.comparison.spec import ComparedPrompts, Comparison
from kattr.engine.experiments.comparison.steps import plan
from kattr.engine.experiments.experiment import Experiment, Order, Prepared
from kattr.prompts.errors import KattrError


def _prepare(spec: Comparison, order: Order) -> Prepared:
    if order.settings.by_token:
        raise KattrError("The methods are compared at the answer, from the baseline zero, since most need that.")
    return Prepared(f"compare methods on {order.title}", spec, order.sets)


EXPERIMENT = Experiment("comparison", Comparison, (ComparedPrompts,), plan, report, _prepare)
