"""What can be attributed. A new objective is a module here and a line below."""

from kattr.engine.scoring.objectives.difference import Difference
from kattr.engine.scoring.objectives.log_probability import LogProbability
from kattr.engine.scoring.objectives.logit import Logit
from kattr.engine.scoring.objectives.margin import Margin
from kattr.engine.scoring.objectives.objective import Objective
from kattr.engine.scoring.objectives.probability import Probability

OBJECTIVES: dict[str, Objective] = {
    "probability": Probability(),
    "logit": Logit(),
    "log-probability": LogProbability(),
    "margin": Margin(),
    "difference": Difference(),
}
