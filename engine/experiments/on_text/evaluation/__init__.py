"""What a model replies to whole sets of prompts: unchanged, with some neurons changed, and with random ones."""

from kattr.engine.experiments.job import Job
from kattr.engine.experiments.on_text.evaluation.methods import methods
from kattr.engine.experiments.on_text.evaluation.preparing import prepare
from kattr.engine.experiments.on_text.evaluation.report import report
from kattr.engine.experiments.on_text.evaluation.spec import Evaluation, Losses, PreparedEvaluation, Replies
from kattr.engine.experiments.on_text.evaluation.steps import plan
from kattr.engine.scoring.settings import MODEL_SETTINGS

JOB = Job(
    "evaluate",
    Evaluation,
    (Replies, Losses),
    plan,
    report,
    prepare,
    PreparedEvaluation,
    scores=False,
    settings=MODEL_SETTINGS,
    asks=("chat",),
    methods=methods,
)
