"""Patches one site exactly at each layer and token, and compares the effects with the scores' estimate."""

from kattr.engine.experiments.job import Context, Job, Prepared, Workload
from kattr.engine.experiments.tracing.methods import methods
from kattr.engine.experiments.tracing.report import report
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.experiments.tracing.steps import plan
from kattr.engine.records.places import ALL, HEADS, SITES
from kattr.engine.scoring.settings import Settings


def _prepare(spec: Tracing, _context: Context) -> Prepared:
    return Prepared.of(f"trace the {SITES[spec.site]} in", spec)


def _cost(spec: Tracing, work: Workload) -> float:
    """One patch a layer costs half a node, as it has no backward pass."""
    patches = work.shape.heads if spec.site == HEADS else work.tokens
    return patches / 2 + (work.scoring if spec.is_estimated else 0)


JOB = Job(
    "trace",
    Tracing,
    (TracedPrompts,),
    plan,
    report,
    _prepare,
    fixed={"at": ALL},
    asks=("objective",),
    adapt=Settings.with_second_run,
    cost=_cost,
    methods=methods,
)
