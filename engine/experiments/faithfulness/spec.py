"""What a faithfulness curve is asked for with, and what it measures."""

from msgspec import Struct

from kattr.engine.experiments.removal import Curve, Removing
from kattr.engine.experiments.spec import Limit


class Faithfulness(Removing, frozen=True, kw_only=True):
    """Zero more and more of each prompt's top neurons, and chart the probability."""

    limit: Limit = 100


class RemovalCurves(Struct):
    """For some prompts, in each order of removal."""

    top: list[Curve]
    activation: list[Curve]
    random: list[Curve]
