"""The claims of figures 8 and 9, judged on many facts in place of the paper's one."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from kattr.engine.analysis.across_languages import LanguageOverlaps
from kattr.engine.analysis.atlas import Atlas, wordings_in
from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL
from kattr.engine.analysis.language_curves import LanguageCurves, curves
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.wording import number, with_interval
from kattr.engine.paper.fact_claims import BY_LAYER, HIGH_T, LOW_T, layer_shape
from kattr.engine.paper.verdicts import Check, Claim, SetsByName, require, trend
from kattr.engine.views.languages.many_facts import overall_means
from kattr.prompts.errors import KattrError
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import PromptSet
from kattr.prompts.parts import filtered

LANGUAGES = "languages"  # the set that holds them all, in the run and among the claims' sets
FIGURES = (8, 9)
_LEAD = 0.05


def sampled(sets: Sequence[PromptSet], facts: int) -> PromptSet:
    """A seeded sample of the facts, each in every language that has it."""
    for each in sets:
        if not all(item.language for item in each.items):
            raise KattrError(f"Figures 8 and 9 need a 'language' for each prompt, and {each.name} lacks some.")
    items = [*dict.fromkeys(item for each in sets for item in each.items)]
    spread = Counter(key for key, _ in {(item.fact_key, item.language.casefold()) for item in items})
    translated = [item for item in items if spread[item.fact_key] > 1]
    if not translated:
        raise KattrError("No fact of those sets is in two languages. Give its prompts the same 'fact' field in each.")
    whole = PromptSet(LANGUAGES, translated, description=", ".join(each.name for each in sets))
    return filtered(whole, (), Selection(count=facts), {})


def _atlas(by_name: SetsByName) -> Atlas:
    scored = by_name[LANGUAGES]
    lowest = scored.exact_at(Parameters(t=min(LOW_T)))
    require(not lowest.too_sparse, f"Only the top neurons were kept, and t = {min(LOW_T)} needs more.")
    require(bool(scored.prompts), "None of the facts is scored.")
    atlas = scored.derived("atlas", lambda: Atlas(scored, wordings_in([scored])))
    count = len(atlas.keys)
    require(count >= FEWEST_FOR_INTERVAL, f"{count} facts are in two languages; the test needs {FEWEST_FOR_INTERVAL}.")
    return atlas


def _middle(found: LanguageCurves, *overlaps: np.ndarray) -> list[np.ndarray]:
    t = np.array(found.thresholds)
    usable = (t >= 0.1) & (t <= 0.5) & np.isfinite(sum(overlaps))
    require(usable.sum() >= 5, "The facts keep neurons at fewer than 5 thresholds.")
    return [each[usable] for each in overlaps]


def _tracking(by_name: SetsByName) -> list[Check]:
    found = curves(_atlas(by_name), Parameters())
    first, second = found.languages
    require(found.within is not None, f"No fact has two wordings in {first}.")
    assert found.within
    inner, outer = _middle(found, found.within.overlap.value, found.across.overlap.value)
    gap = np.abs(inner - outer).mean()
    means = f"{first}/{first} averages {inner.mean():.2f}, {first}/{second} {outer.mean():.2f}"
    return [Check(gap <= 0.15, f"the curves are {gap:.2f} apart ({means})")]


def _falling(by_name: SetsByName) -> list[Check]:
    found = curves(_atlas(by_name), Parameters())
    [curve] = _middle(found, found.across.overlap.value)
    ends = f"{'/'.join(found.languages)} goes from {curve[0]:.2f} to {curve[-1]:.2f}"
    return [Check(trend(curve) <= -0.5, f"{ends}, with a rank correlation of {trend(curve):.3f}")]


def _leads(name: str, by_name: SetsByName) -> list[Check]:
    lead = overall_means(LanguageOverlaps(_atlas(by_name), Parameters()))[name]
    require(bool(lead.n >= FEWEST_FOR_INTERVAL), f"{lead.n} facts allow this; the test needs {FEWEST_FOR_INTERVAL}.")
    return [
        Check(bool(lead.value >= _LEAD), f"it leads by {with_interval(lead)}, over {lead.n} facts"),
        Check(bool(lead.low > 0), f"the interval starts at {number(lead.low)}"),
    ]


def _layers(by_name: SetsByName) -> list[Check]:
    atlas = _atlas(by_name)
    low, high, [half] = (
        [LanguageOverlaps(atlas, Parameters(t=t)).layered.shared.mean(0) for t in thresholds]
        for thresholds in (LOW_T, HIGH_T, (0.5,))
    )
    require(low[-1].any(), f"No neurons are shared at t = {LOW_T[-1]}.")
    return [*layer_shape(low, high), Check(half.sum() < 0.5, f"at t = 0.5 they share {number(half.sum())} a fact")]


_LEAD_TESTS = (f"at t = 0.3, its mean Jaccard leads by at least {_LEAD}", "the lead's 95% interval is above 0")
LANGUAGE_CLAIMS = (
    Claim(
        8,
        "Overlap across two languages tracks overlap across wordings",
        ("in the first two languages, for t from 0.1 to 0.5, the mean curves differ by at most 0.15 on average",),
        _tracking,
    ),
    Claim(8, "It falls as t grows", ("its rank correlation with t is −0.5 or less",), _falling),
    Claim(
        8,
        "One fact in two languages shares more than two facts of one relation",
        _LEAD_TESTS,
        partial(_leads, "beyond_relation"),
    ),
    Claim(
        8,
        "It does so even when the answer differs by language",
        _LEAD_TESTS,
        partial(_leads, "translated_beyond_relation"),
        control=True,
    ),
    Claim(
        8,
        "It shares more than another fact with the same answer",
        _LEAD_TESTS,
        partial(_leads, "beyond_answer"),
        control=True,
    ),
    Claim(
        9,
        "Overlap rises then drops by layer up to t = 0.25, does not drop above, and is gone at 0.5",
        (*BY_LAYER, "two languages share under half a neuron a fact at t = 0.5"),
        _layers,
    ),
)
