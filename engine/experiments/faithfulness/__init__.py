"""Removes more and more of each prompt's top neurons, beside the most active and random ones."""

from kattr.engine.experiments.faithfulness.methods import methods
from kattr.engine.experiments.faithfulness.report import report
from kattr.engine.experiments.faithfulness.spec import Faithfulness, RemovalCurves
from kattr.engine.experiments.faithfulness.steps import plan
from kattr.engine.experiments.job import Job

JOB = Job(
    "faithfulness",
    Faithfulness,
    (RemovalCurves,),
    plan,
    report,
    command="intervene --curve",
    asks=("at",),
    methods=methods,
)
