"""The options of a comparison of the methods, and what its steps measure."""

from msgspec import Struct

from kattr.engine.experiments.removal import Curve, Removing
from kattr.engine.experiments.spec import Limit

AGREEMENT_TOP = 10


class Comparison(Removing, frozen=True, kw_only=True):
    """Compare methods: score a sample by every one."""

    limit: Limit = 8


class MethodTried(Struct):
    """What one method gave, with an entry for each prompt."""

    tops: list[list[int]]
    curves: list[Curve]
    seconds: list[float]


class ComparedPrompts(Struct):
    methods: dict[str, MethodTried]
    random: list[Curve]
