"""Removes more and more of each prompt's top neurons, beside the most active and random ones."""

from kattr.engine.experiments.experiment import Experiment
from kattr.engine.experiments.faithfulness.report import report
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.faithfulness.steps import plan

EXPERIMENT = Experiment("faithfulness", Faithfulness, (RemovalCurves,), plan, report)
