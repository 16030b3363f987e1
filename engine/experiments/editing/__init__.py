"""Dai's two edits: moving a fact's value vectors towards a new answer, and zeroing a relation's."""

from kattr.engine.experiments.editing.methods import erasure_methods, update_methods
from kattr.engine.experiments.editing.preparing import prepare_erasure, prepare_update
from kattr.engine.experiments.editing.report import report
from kattr.engine.experiments.editing.spec import ChangedNeurons, EditedGroup, Erasure, Update
from kattr.engine.experiments.editing.steps import plan_erasure, plan_update
from kattr.engine.experiments.job import Job

_MEASURES = (EditedGroup, ChangedNeurons)
UPDATE = Job(
    "update", Update, _MEASURES, plan_update, report, prepare_update, command="edit update", methods=update_methods
)
ERASE = Job(
    "erase", Erasure, _MEASURES, plan_erasure, report, prepare_erasure, command="edit erase", methods=erasure_methods
)
