"""The answer's raw logit."""

from kattr.engine.scoring.objectives.objective import Objective


class Logit(Objective):
    term = "logit"
    causal_warning = (
        "On a causal model, scores of the raw logit barely depend on the answer. "
        "Prefer the objective log-probability or margin."
    )
