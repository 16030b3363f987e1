"""The headline of one fact in several wordings. Like the first chart, it takes each language's prompts together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kattr.engine.analysis import overlap
from kattr.engine.analysis.headlines import AT_THESE_THRESHOLDS, NO_INTERVAL, named
from kattr.engine.analysis.parameters import MEASURES, Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import number
from kattr.engine.views.languages.roles import Roles, have_one_answer
from kattr.engine.views.languages.verdict import Contrast, verdict, why_unclear
from kattr.prompts.display import counted


class _Control(NamedTuple):
    overlap: float
    same_answer: bool


def headline(roles: Roles, parameters: Parameters) -> tuple[str, ...]:
    base = roles.union
    other = roles.translations[0]
    name = named(base.prompts[0].item.fact_name)
    sample = f"{len(base.prompts):,} and {len(other.prompts):,} prompts"
    counts = _between(base, other, parameters)
    if not (counts.size_a and counts.size_b):
        bare = other if counts.size_a else base
        return (f"{name} cannot be judged, since it has no neuron in {bare.name} {AT_THESE_THRESHOLDS} ({sample}).",)

    own = float(counts.value(parameters.measure))
    controls = _controls(roles, parameters)
    highest = max((each.overlap for each in controls), default=None)
    with_answer = max((each.overlap for each in controls if each.same_answer), default=None)
    is_translated = not have_one_answer(base, other)
    other_facts = None if highest is None else Contrast(own, highest)
    is_token_tested = is_translated or with_answer is not None
    words = verdict(int(counts.shared), other_facts, [other_facts] if other_facts and is_token_tested else [])
    others = "" if highest is None else f", other facts up to {number(highest)}"
    answer = (
        f"In {base.name} and {other.name}, {name} {words}: overlap {number(own)}{others} "
        f"({MEASURES[parameters.measure]}; {sample}, {NO_INTERVAL})."
    )
    if is_translated:
        token = "Its answer is translated"
    elif with_answer is None:
        token = "Its answer is the same in both, and no control has it"
    else:
        token = f"Another fact with the same answer overlaps by {number(with_answer)}"
    detail = why_unclear(int(counts.shared), other_facts) or token
    return answer, f"{detail}.{_elsewhere(base, roles.translations[1:], parameters)}"


def _between(a: ScoredSet, b: ScoredSet, parameters: Parameters) -> overlap.Overlap:
    return overlap.by_layer(a.levels(parameters), b.levels(parameters), parameters.t).summed()


def _controls(roles: Roles, parameters: Parameters) -> list[_Control]:
    """Sets the fact in each of the two languages against every other fact in the other."""
    opposite = {roles.union.name: roles.translations[0], roles.translations[0].name: roles.union}
    controls = []
    for group in roles.groups:
        if group.same_fact(roles.groups[0]) or group.language not in opposite:
            continue
        own = opposite[group.language]
        counts = _between(own, group.scored, parameters)
        if counts.size_b:  # A fact with no neuron could share none, and so controls for nothing.
            controls.append(_Control(float(counts.value(parameters.measure)), have_one_answer(own, group.scored)))
    return controls


def _elsewhere(base: ScoredSet, translations: Sequence[ScoredSet], parameters: Parameters) -> str:
    """Gives the range of the further languages, of which the verdict says nothing."""
    # A language says nothing if the model does not know the fact in it, or the fact has no neuron there to share.
    known = [each for each in translations if each.known().prompts]
    counts = [found for each in known if (found := _between(base, each, parameters)).size_b]
    if not counts:
        return ""
    values = np.array([each.value(parameters.measure) for each in counts])
    ends = " to ".join(dict.fromkeys(map(number, (values.min(), values.max()))))
    return f" In {counted(len(counts), 'more language')}: {ends}."
