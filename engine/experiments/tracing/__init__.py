"""Patches one site at each layer and token, exactly, and sets that beside the scores' estimate of it."""

from dataclasses import replace

from kattr.engine.experiments.experiment import Experiment, Order, Prepared
from kattr.engine.experiments.tracing.report import report
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.experiments.tracing.steps import plan
from kattr.engine.records.places import ALL, SITES, SUBJECT, TWIN, ZERO
from kattr.engine.scoring.settings import Settings


def _prepare(spec: Tracing, order: Order) -> Prepared:
    return Prepared(f"trace the {SITES[spec.site]} in {order.title}", spec, order.sets)


def _adapt(settings: Settings, has_twins: bool) -> Settings:
    """Zero is no run that a value could be put into."""
    baseline = (TWIN if has_twins else SUBJECT) if settings.baseline == ZERO else settings.baseline
    return replace(settings, at=ALL, baseline=baseline)


def _cost(spec: Tracing, tokens: float, scoring: float) -> float:
    """Each token's patches are a node without its backward pass."""
    return tokens / 2 + scoring * spec.is_estimated


EXPERIMENT = Experiment("trace", Tracing, (TracedPrompts,), plan, report, _prepare, adapt=_adapt, cost=_cost)
