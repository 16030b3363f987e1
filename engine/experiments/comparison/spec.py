"""What a comparison of the methods is asked for with, and what it measures."""

from msgspec import Struct

from kattr.engine.experiments.removal import Curve, Removing
from kattr.engine.experiments.spec import Limit

AGREEMENT_TOP = 10


class Comparison(Removing, frozen=True, kw_only=True):
    """Score a sample by every method, for the Methods view."""

    limit: Limit = 8


class MethodTried(Struct):
    """One method, with an entry for each prompt."""

    tops: list[list[int]]
    curves: list[Curve]
    seconds: list[float]


class ComparedPrompts(Struct):
    methods: dict[str, MethodTried]
    random: list[Curve]
