"""Patches one site at each layer and token, exactly, and sets that beside the scores' estimate of it."""

from dataclasses import replace

from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.tracing.report import report
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.experiments.tracing.steps import plan
from kattr.engine.records.places import ALL, SITES, SUBJECT, TWIN, ZERO
from kattr.engine.scoring.settings import Settings


def _prepare(spec: Tracing, _context: Context) -> Prepared:
    return Prepared.of(f"trace the {SITES[spec.site]} in", spec)


def _adapt(settings: Settings, has_twins: bool) -> Settings:
    """A value is patched into another run of the model, and the baseline zero is none."""
    if settings.baseline != ZERO:
        return settings
    return replace(settings, baseline=TWIN if has_twins else SUBJECT)


def _cost(spec: Tracing, tokens: float, scoring: float) -> float:
    """Each token's patches are a node without its backward pass."""
    return tokens / 2 + (scoring if spec.is_estimated else 0)


JOB = Job(
    "trace",
    Tracing,
    (TracedPrompts,),
    plan,
    report,
    _prepare,
    fixed={"at": ALL},
    asks=("objective",),
    adapt=_adapt,
    cost=_cost,
)
