"""Experiments change the model and measure what happens. A new one is a folder or a module here, and a line below."""

from typing import Any

from kattr.engine.experiments import circuit, comparison, editing, faithfulness, inspection, intervention, tracing
from kattr.engine.experiments.experiment import Experiment
from kattr.engine.experiments.on_text import activations, generation, scan, selection

_ALL: tuple[Experiment[Any], ...] = (
    intervention.EXPERIMENT,
    faithfulness.EXPERIMENT,
    comparison.EXPERIMENT,
    editing.UPDATE,
    editing.ERASE,
    inspection.EXPERIMENT,
    tracing.EXPERIMENT,
    circuit.EXPERIMENT,
    scan.EXPERIMENT,
    activations.EXPERIMENT,
    selection.EXPERIMENT,
    generation.EXPERIMENT,
)
EXPERIMENTS = {each.name: each for each in _ALL}
