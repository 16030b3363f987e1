"""Selects each group's neurons from a scan, and tests what zeroing them does to each group's loss."""

from kattr.engine.experiments.experiment import Experiment
from kattr.engine.experiments.on_text.selection.preparing import prepare
from kattr.engine.experiments.on_text.selection.report import report
from kattr.engine.experiments.on_text.selection.spec import ActivationSelection, Zeroed
from kattr.engine.experiments.on_text.selection.steps import plan

EXPERIMENT = Experiment("select", ActivationSelection, (Zeroed,), plan, report, prepare, scores=False)
