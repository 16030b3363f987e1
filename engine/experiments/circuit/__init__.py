"""Finds the few neurons that carry a behaviour on some pairs, and judges them on others."""

from dataclasses import replace

from kattr.engine.experiments.circuit.report import report
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.circuit.steps import plan
from kattr.engine.experiments.experiment import TEST, Experiment, Order, Prepared
from kattr.engine.records.places import ALL, TWIN
from kattr.engine.scoring.settings import Settings

# A forward pass, in nodes of a rule.
_PASS = 1 / 12


def _prepare(spec: Circuit, order: Order) -> Prepared:
    test = order.controls.get(TEST)
    return Prepared(f"circuit of {order.title}", spec, order.sets, {TEST: test} if test else {})


def _adapt(settings: Settings, _has_twins: bool) -> Settings:
    return replace(settings, at=ALL, baseline=TWIN, objective="margin")


def _cost(spec: Circuit, _tokens: float, scoring: float) -> float:
    return scoring + 3 * (len(spec.sizes) + 1) * _PASS


EXPERIMENT = Experiment("circuit", Circuit, (Ranked, Judged), plan, report, _prepare, adapt=_adapt, cost=_cost)
