"""Suppresses or amplifies each fact's neurons, beside three controls."""

from kattr.engine.experiments.experiment import SOURCE, UNRELATED, Experiment, Order, Prepared
from kattr.engine.experiments.intervention.report import report
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, IntervenedFact, Intervention
from kattr.engine.experiments.intervention.steps import plan
from kattr.engine.records.places import ANSWER, PLACE_WORDS
from kattr.engine.records.space import neurons_in_brief
from kattr.prompts.errors import KattrError


def _prepare(spec: Intervention, order: Order) -> Prepared:
    verb = {SUPPRESS: "suppress", AMPLIFY: "amplify"}.get(spec.factor, f"scale ×{spec.factor:g}")
    where = "" if order.settings.at == ANSWER else PLACE_WORDS[order.settings.at]
    controls = {UNRELATED: order.unrelated_facts()}
    whose = neurons_in_brief(spec.neurons)
    if source := order.controls.get(SOURCE):
        if spec.neurons:
            raise KattrError("Neurons are either picked or chosen in another set, so give only one of the two.")
        controls[SOURCE] = source
        whose = f"from {source.name}"
    return Prepared(" ".join(filter(None, [verb, whose, where, "in", order.title])), spec, order.sets, controls)


EXPERIMENT = Experiment("intervention", Intervention, (IntervenedFact,), plan, report, _prepare)
