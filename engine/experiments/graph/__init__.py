"""Finds the edges between heads, blocks and neurons that carry a behaviour on some pairs, and judges them on others."""

from dataclasses import replace

from kattr.engine.experiments.graph.methods import methods
from kattr.engine.experiments.graph.report import report
from kattr.engine.experiments.graph.spec import Found, Graphing, Judged
from kattr.engine.experiments.graph.steps import plan
from kattr.engine.experiments.job import Job, Workload
from kattr.engine.machine.memory import floats_per_graph_token
from kattr.engine.records.graphs import Wiring
from kattr.engine.records.places import ALL
from kattr.engine.scoring.rules.quadrature import rule_along_input
from kattr.engine.scoring.settings import Settings

# These are in units of ig-input's scores for one prompt.
_EDGES = 1.3
_JUDGING_A_SIZE = 0.15
# A score's sum and sum of squares are in float64, for all pairs and for those of one step.
_BYTES_PER_SCORE = 32


def _adapt(settings: Settings, has_twins: bool) -> Settings:
    """A twin's answer is the foil, so with twins the margin replaces the default objective."""
    method = "gradient" if settings.method == "gradient" else "ig-input"
    objective = "margin" if has_twins and settings.objective == Settings.objective else settings.objective
    return replace(settings.with_second_run(has_twins), method=method, objective=objective)


def _cost(spec: Graphing, work: Workload) -> float:
    return work.scoring * (_EDGES + bool(spec.neurons)) + _JUDGING_A_SIZE * len(spec.sizes_among(spec.top))


def _memory(spec: Graphing, work: Workload) -> int:
    shape = work.shape
    nodes = len(rule_along_input(work.settings.method, work.settings.rule).nodes)
    floats = work.tokens * floats_per_graph_token(*shape, spec.neurons, nodes)
    sources, targets = Wiring(shape.layers, shape.heads, False).shape
    return int(4 * floats + _BYTES_PER_SCORE * (sources + spec.neurons) * (targets + spec.neurons))


JOB = Job(
    "graph",
    Graphing,
    (Found, Judged),
    plan,
    report,
    fixed={"at": ALL},
    adapt=_adapt,
    cost=_cost,
    memory=_memory,
    methods=methods,
)
