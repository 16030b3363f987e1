"""Experiments without torch: how each is asked for, and how its findings read. `interventions` carries them out."""

from kattr.engine.experiments import comparison, editing, faithfulness, inspection, intervention

EXPERIMENTS = {
    each.name: each
    for each in (
        intervention.EXPERIMENT,
        faithfulness.EXPERIMENT,
        comparison.EXPERIMENT,
        editing.UPDATE,
        editing.ERASE,
        inspection.EXPERIMENT,
    )
}
