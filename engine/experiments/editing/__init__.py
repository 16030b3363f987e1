"""Edits of value vectors: updating a fact, erasing a relation, and testing updates over many facts."""

from kattr.engine.experiments.editing import methods, preparing, steps, trial, trial_report
from kattr.engine.experiments.editing.measures import STORED
from kattr.engine.experiments.editing.report import report
from kattr.engine.experiments.editing.spec import Erasure, Trial, Update
from kattr.engine.experiments.job import Job

UPDATE = Job(
    "update",
    Update,
    STORED,
    steps.plan_update,
    report,
    preparing.prepare_update,
    command="edit update",
    methods=methods.update_methods,
)
ERASE = Job(
    "erase",
    Erasure,
    STORED,
    steps.plan_erasure,
    report,
    preparing.prepare_erasure,
    command="edit erase",
    methods=methods.erasure_methods,
)
TRIAL = Job(
    "edit-test",
    Trial,
    STORED,
    trial.plan,
    trial_report.report,
    preparing.prepare_trial,
    command="edit test",
    methods=methods.trial_methods,
)
