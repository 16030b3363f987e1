"""Finds the few neurons that carry a behaviour on some pairs, and judges them on others."""

from kattr.engine.experiments.circuit.methods import methods
from kattr.engine.experiments.circuit.report import report
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.circuit.steps import plan
from kattr.engine.experiments.job import Job, Workload
from kattr.engine.records.places import ALL, TWIN

# A forward pass, in nodes of a rule.
_PASS = 1 / 12
_FIXED = {"at": ALL, "baseline": TWIN, "objective": "margin"}


def _cost(spec: Circuit, work: Workload) -> float:
    return work.scoring + 3 * (len(spec.sizes) + 1) * _PASS


JOB = Job(
    "circuit", Circuit, (Ranked, Judged), plan, report, fixed=_FIXED, asks=("method",), cost=_cost, methods=methods
)
