"""Suppresses or amplifies each fact's neurons, beside three controls."""

from kattr.engine.experiments.experiment import UNRELATED, Experiment, Order, Prepared
from kattr.engine.experiments.intervention.report import report
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, IntervenedFact, Intervention
from kattr.engine.experiments.intervention.steps import plan
from kattr.engine.records.places import ANSWER, PLACE_WORDS
from kattr.engine.records.space import neuron_names


def _prepare(spec: Intervention, order: Order) -> Prepared:
    verb = {SUPPRESS: "suppress", AMPLIFY: "amplify"}.get(spec.factor, f"scale ×{spec.factor:g}")
    where = "" if order.settings.at == ANSWER else PLACE_WORDS[order.settings.at]
    name = " ".join(filter(None, [verb, neuron_names(spec.neurons[:3]), where, "in", order.title]))
    return Prepared(name, spec, order.sets, {UNRELATED: order.unrelated_facts()})


EXPERIMENT = Experiment("intervention", Intervention, (IntervenedFact,), plan, report, _prepare)
