"""Every job: the experiments, and the errands that stay out of the history. A new one is a module, and a line below."""

from typing import Any

from kattr.engine.experiments import (
    circuit,
    comparison,
    editing,
    errands,
    faithfulness,
    graph,
    inspection,
    intervention,
    tracing,
)
from kattr.engine.experiments.job import Job
from kattr.engine.experiments.on_text import activations, evaluation, generation, scan, selection

_ALL: tuple[Job[Any], ...] = (
    inspection.JOB,
    intervention.JOB,
    faithfulness.JOB,
    evaluation.JOB,
    tracing.JOB,
    circuit.JOB,
    graph.JOB,
    comparison.JOB,
    activations.JOB,
    scan.JOB,
    selection.JOB,
    generation.JOB,
    editing.UPDATE,
    editing.ERASE,
    editing.TRIAL,
    errands.PREDICT,
    errands.SAVE,
    errands.SAVE_SCALED,
    errands.TWINS,
    errands.WORDS,
    errands.TOKEN_SCORES,
)
JOBS = {job.name: job for job in _ALL}
EXPERIMENTS = {name: job for name, job in JOBS.items() if job.in_history}
