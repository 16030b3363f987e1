"""What a model writes before and after some neurons are scaled or fixed, and what that costs on other text."""

from kattr.engine.experiments.job import Job
from kattr.engine.experiments.on_text.generation.methods import methods
from kattr.engine.experiments.on_text.generation.report import report
from kattr.engine.experiments.on_text.generation.spec import Generation, Steered
from kattr.engine.experiments.on_text.generation.steps import plan, prepare
from kattr.engine.scoring.settings import MODEL_SETTINGS

JOB = Job(
    "generate",
    Generation,
    (Steered,),
    plan,
    report,
    prepare,
    scores=False,
    settings=MODEL_SETTINGS,
    methods=methods,
)
