"""Selects each group's neurons from a scan, and tests what zeroing them does to each group's loss."""

from kattr.engine.experiments.job import Job
from kattr.engine.experiments.on_text.selection.methods import methods
from kattr.engine.experiments.on_text.selection.preparing import prepare
from kattr.engine.experiments.on_text.selection.report import report
from kattr.engine.experiments.on_text.selection.spec import ActivationSelection, PreparedSelection, Zeroed
from kattr.engine.experiments.on_text.selection.steps import plan

JOB = Job(
    "select", ActivationSelection, (Zeroed,), plan, report, prepare, PreparedSelection, scores=False, methods=methods
)
