"""A faithfulness curve's options, and what its steps measure."""

from msgspec import Struct

from kattr.engine.experiments.removal import Curve, Removing
from kattr.engine.experiments.spec import Limit


class Faithfulness(Removing, frozen=True, kw_only=True):
    """Chart faithfulness: zero more and more of each prompt's top neurons."""

    limit: Limit = 100


class RemovalCurves(Struct):
    """The curves of some prompts, for each order in which neurons are removed."""

    top: list[Curve]
    activation: list[Curve]
    random: list[Curve]
