"""Suppresses or amplifies each fact's neurons, beside three controls."""

from dataclasses import replace

from kattr.engine.experiments.intervention.methods import methods
from kattr.engine.experiments.intervention.report import report
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, IntervenedFact, Intervention
from kattr.engine.experiments.intervention.steps import plan
from kattr.engine.experiments.job import UNRELATED, Context, Job, Prepared
from kattr.engine.records.places import ANSWER, PLACE_WORDS
from kattr.engine.records.space import neurons_in_brief


def _prepare(spec: Intervention, context: Context) -> Prepared:
    verb = {SUPPRESS: "suppress", AMPLIFY: "amplify"}.get(spec.scale, f"scale ×{spec.scale:g}")
    whose = f"from {spec.source.name}" if spec.source else neurons_in_brief(spec.neurons)
    where = "" if context.settings.at == ANSWER else PLACE_WORDS[context.settings.at]
    prepared = Prepared.of(" ".join(filter(None, [verb, whose, where, "in"])), spec)
    return replace(prepared, controls={UNRELATED: spec.unrelated or context.assorted_facts(), **spec.controls})


JOB = Job(
    "intervention",
    Intervention,
    (IntervenedFact,),
    plan,
    report,
    _prepare,
    command="intervene",
    asks=("at",),
    methods=methods,
)
