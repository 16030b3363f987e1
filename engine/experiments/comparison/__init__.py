"""Scores a sample by every method: how far their top neurons agree, how much those matter, and what each costs."""

from kattr.engine.experiments.comparison.methods import methods
from kattr.engine.experiments.comparison.report import report
from kattr.engine.experiments.comparison.spec import ComparedPrompts, Comparison
from kattr.engine.experiments.comparison.steps import plan
from kattr.engine.experiments.job import Context, Job, Prepared
from kattr.prompts.errors import KattrError


def _prepare(spec: Comparison, context: Context) -> Prepared:
    if context.settings.by_token:
        raise KattrError("The methods are compared at the answer, from the baseline zero, since most need that.")
    return Prepared.of("compare methods on", spec)


JOB = Job("comparison", Comparison, (ComparedPrompts,), plan, report, _prepare, command="compare", methods=methods)
