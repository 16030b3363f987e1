"""What a model writes before and after some neurons are scaled or fixed, and what that costs on other text."""

from kattr.engine.experiments.experiment import Experiment
from kattr.engine.experiments.on_text.generation.report import report
from kattr.engine.experiments.on_text.generation.spec import Dosed, Generation
from kattr.engine.experiments.on_text.generation.steps import plan, prepare
from kattr.engine.experiments.on_text.sources import without_scoring

EXPERIMENT = Experiment(
    "generate", Generation, (Dosed,), plan, report, prepare, scores=False, shows_scores=False, adapt=without_scoring
)
