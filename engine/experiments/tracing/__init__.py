"""Patches one site exactly at each layer and token, and compares the effects with the scores' estimate."""

from dataclasses import replace

from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.engine.experiments.tracing.methods import methods
from kattr.engine.experiments.tracing.report import report
from kattr.engine.experiments.tracing.spec import TracedPrompts, Tracing
from kattr.engine.experiments.tracing.steps import plan
from kattr.engine.records.places import ALL, HEADS, SITES, SUBJECT, TWIN, ZERO
from kattr.engine.scoring.settings import Settings

_USUAL_HEADS = 16  # in a layer, for estimates. The workspace does not record a model's own number.


def _prepare(spec: Tracing, _context: Context) -> Prepared:
    return Prepared.of(f"trace the {SITES[spec.site]} in", spec)


def _adapt(settings: Settings, has_twins: bool) -> Settings:
    """Replaces the baseline zero, since patching needs a second run of the model to patch into."""
    if settings.baseline != ZERO:
        return settings
    return replace(settings, baseline=TWIN if has_twins else SUBJECT)


def _cost(spec: Tracing, tokens: float, scoring: float) -> float:
    """Returns the cost in nodes of a rule. One patch a layer costs half a node, as it has no backward pass."""
    patches = _USUAL_HEADS if spec.site == HEADS else tokens
    return patches / 2 + (scoring if spec.is_estimated else 0)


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
    methods=methods,
)
