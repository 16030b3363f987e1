"""One neuron: where it scores, when it is active, and which words it promotes."""

from kattr.engine.experiments.inspection.methods import methods
from kattr.engine.experiments.inspection.report import report
from kattr.engine.experiments.inspection.spec import Inspected, Inspection, PreparedInspection
from kattr.engine.experiments.inspection.steps import plan
from kattr.engine.experiments.inspection.uses import prepare_inspection
from kattr.engine.experiments.job import Job
from kattr.engine.records.runs import Priority

JOB = Job(
    "inspection",
    Inspection,
    (Inspected,),
    plan,
    report,
    prepare_inspection,
    PreparedInspection,
    command="inspect",
    scores=False,
    priority=Priority.AT_ONCE,
    methods=methods,
)
