"""Finds scores under other settings for an inspection that has too few of its own."""

from kattr.engine.experiments.inspection.spec import PreparedInspection
from kattr.engine.lab.lab import Lab
from kattr.engine.lab.offers import OtherScores
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.prompts.errors import KattrError


def scores_to_inspect(lab: Lab, spec: PreparedInspection, sets: list[StoredSet]) -> list[OtherScores]:
    """Returns other scores if no listed prompt is scored, or no stored fact uses the neuron. `sets` are those named."""
    if all(use.score is None for use in spec.stored.prompts):
        found = lab.other_scores(*(sets or _unscored_sets(lab)))
        if found := [each for each in found if _has_neuron(lab, each.settings, spec)]:
            return found
    if spec.stored.facts:
        return []
    # Facts are sought in every set, and another model's neuron of the same number says nothing of this one.
    found = lab.other_scores(*_unscored_sets(lab))
    return [each for each in found if each.settings.model == lab.settings.model]


def _unscored_sets(lab: Lab) -> list[StoredSet]:
    scope = lab.scope()
    return [each for each in lab.sets.all() if not lab.sets.count_scored(each, scope)]


def _has_neuron(lab: Lab, settings: Settings, spec: PreparedInspection) -> bool:
    scope = lab.workspace.scope(settings)
    assert scope
    try:
        scope.model.space.check(spec.neurons)
    except KattrError:
        return False
    return True
