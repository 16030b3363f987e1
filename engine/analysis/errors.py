"""Why a view or an experiment has nothing to show."""

from collections.abc import Sequence

from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import listed
from kattr.prompts.errors import KattrError


class NothingToShow(KattrError):
    """The sets do not suit the view."""


class NotScored(NothingToShow):
    def __init__(self, sets: Sequence[ScoredSet]) -> None:
        self.names = tuple(each.name for each in sets)
        self.too_sparse = any(each.too_sparse for each in sets)
        problem = "Only the top neurons were kept, and this needs more" if self.too_sparse else "Not scored yet"
        super().__init__(f"{problem}: {listed(self.names).removesuffix('.')}.")


class NotCompared(NothingToShow):
    """The view shows an experiment that has not been run."""


class AllWrong(NothingToShow):
    """Leaving out the prompts that the model gets wrong has left none."""


class NotApplicable(NothingToShow):
    """The view means nothing under these settings, whatever the sets."""


class NoSuchFact(NothingToShow):
    """The fact that was to be opened is not in the sets."""
