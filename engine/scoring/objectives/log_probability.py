"""The log of the answer's probability, whose scores have a like size for likely and unlikely answers."""

from kattr.engine.scoring.objectives.objective import Objective


class LogProbability(Objective):
    term = "log-probability"
