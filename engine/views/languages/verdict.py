"""Whether one fact is language-independent. One fact gives no interval, so it must lead its controls by far."""

from collections.abc import Sequence
from typing import NamedTuple

_NEARLY = 0.5  # of the fact's own overlap, from which a control leaves the matter open
_FEWEST_SHARED = 3  # neurons; one or two may be shared by accident


class Contrast(NamedTuple):
    """A fact's overlap with itself and a control's, in the same languages."""

    own: float
    control: float

    @property
    def is_clear(self) -> bool:
        return self.control < _NEARLY * self.own


def verdict(shared: int, other_facts: Contrast | None, answer: Sequence[Contrast]) -> str:
    """Returns the words that follow the fact's name.

    `shared` counts the neurons that it has in two languages. `answer` has the contrasts that rule out the answer's
    token: against another fact with that answer, or where the answer is translated.
    """
    if not shared:
        return "shares no neuron"
    if other_facts is None:
        return "cannot be judged without another fact"
    if other_facts.control >= other_facts.own:
        return "does not look language-independent"
    if why_unclear(shared, other_facts):
        return "is not clearly language-independent"
    if not answer or not all(each.is_clear for each in answer):
        return "may share only its answer's neurons"
    return "looks partly language-independent"


def why_unclear(shared: int, other_facts: Contrast | None) -> str:
    """Returns why the verdict is "not clearly", and what would settle it. For any other verdict it is empty."""
    if not shared or other_facts is None or other_facts.control >= other_facts.own:
        return ""
    if shared < _FEWEST_SHARED:
        return "So few neurons may be shared by accident; it takes more facts to tell"
    return "" if other_facts.is_clear else "One fact must have over twice its controls' overlap; more facts can tell"
