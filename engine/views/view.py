"""What a view is, and the handling of missing and wrong prompts that all views share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import AllWrong, NothingToShow, NotScored
from kattr.engine.analysis.model_comparison import ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import KNOWN_IN_A_CHAT, LARGE_RESIDUAL, ScoredSet, without_repeats
from kattr.engine.analysis.wording import listed
from kattr.engine.records.places import ALL, ANSWER
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.prompts.builtin import CAUSAL_TWINS
from kattr.prompts.display import counted
from kattr.prompts.items import MID_SENTENCE

_FEW_SETS = 6


@dataclass(frozen=True)
class View:
    name: str
    question: str
    compute: Callable[[Sequence[ScoredSet], Parameters], ViewData] | None
    examples: tuple[str, ...]  # built-in sets that suit it
    uses: tuple[str, ...]  # the parameters that change it, besides known_only
    fewest_sets: int = 1
    control: str = ""  # a built-in set that, once it is scored, joins the fewest sets as a baseline
    needs_dense: bool = False  # whether it reads every score, whatever t is
    needs_both_forms: bool = False  # whether it reads the scores of a pair's foil too
    pools: bool = False  # whether it pools the sets' prompts, so that one which two sets have would count twice
    needs_prompts: bool = True  # if not, a large set's digest is enough, and its prompts stay unread
    experiment: str = ""  # in place of `compute`: the kind of experiment whose latest findings it shows
    across_models: Callable[[Sequence[ModelScores], Parameters], ViewData] | None = None  # in place of `compute`
    of_one_set: bool = False  # in the app, that is the set under the cursor
    by_token: bool = False  # whether it reads the scores of other tokens than the answer
    tab: str = "Facts"  # of the app; a view with none is part of another there
    needs_languages: bool = False  # whether it compares prompts in several languages
    about: str = ""  # how to read it, for the help

    def settings_for(self, settings: Settings) -> Settings:
        """The settings whose scores the view shows, if the user has chosen these."""
        return replace(settings, at=ALL) if self.by_token and settings.at == ANSWER else settings

    def examples_for(self, causal: bool) -> tuple[str, ...]:
        return tuple(CAUSAL_TWINS.get(name, name) if causal else name for name in self.examples)

    def default_sets(self, available: Sequence[StoredSet]) -> list[StoredSet]:
        """The sets to show of a past run: all, or just the view's examples if the run has those among many."""
        by_name = {each.name: each for each in available}
        examples = [by_name[name] for name in self.examples if name in by_name]
        return (
            examples if len(examples) >= min(2, len(self.examples)) and len(available) > _FEW_SETS else list(available)
        )

    def with_control(
        self, sets: Sequence[StoredSet], available: Sequence[StoredSet], is_scored: Callable[[StoredSet], bool]
    ) -> list[StoredSet]:
        if not self.control or len(sets) != self.fewest_sets:
            return [*sets]
        return [
            *sets,
            *(each for each in available if each.name == self.control and each not in sets and is_scored(each)),
        ]


def show(view: View, sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    """Draws what is scored, and says what is not."""
    assert view.compute
    if len(sets) < view.fewest_sets:
        raise NothingToShow(f"The {view.name} view needs at least {counted(view.fewest_sets, 'set')}.")
    if view.needs_dense or "t" in view.uses:
        sets = [each.exact_at(None if view.needs_dense else parameters) for each in sets]
    usable, notes = usable_sets(sets, parameters, view.fewest_sets)
    if view.pools:
        count = sum(len(each.prompts) for each in usable)
        usable = without_repeats(usable)
        if repeats := count - sum(len(each.prompts) for each in usable):
            notes.append(f"Left out {counted(repeats, 'prompt')} that an earlier set has too.")
    unscored = [each for each in sets if len(each.prompts) < each.size]
    compute = partial(view.compute, usable, parameters)
    chosen = (view.name, *usable[1:], *(getattr(parameters, name) for name in view.uses))
    try:
        data = compute() if "t" in view.uses else usable[0].derived(chosen, compute)
    except NothingToShow as error:
        if any(not each.prompts for each in sets) and unscored:
            raise NotScored(unscored) from None
        if parameters.known_only and _draws(view, sets, replace(parameters, known_only=False)):
            raise AllWrong(
                f"{_all_wrong(sets) or 'Too few prompts are left that the model gets right.'} {error}"
            ) from None
        raise
    missing = sum(each.size - len(each.prompts) for each in sets)
    return replace(
        data,
        notes=(*data.notes, *notes),
        unscored=tuple(each.name for each in unscored),
        missing=missing,
        too_sparse=sum(each.too_sparse for each in sets),
    )


def usable_sets(sets: Sequence[ScoredSet], parameters: Parameters, needed: int) -> tuple[list[ScoredSet], list[str]]:
    """The sets that have something to draw, and notes on them.

    A view that needs two sets compares its first two, so a later one never stands in for them.
    """

    def lacking(candidates: Sequence[ScoredSet]) -> list[ScoredSet]:
        required = candidates[:needed] if needed > 1 else candidates
        empty = [each for each in required if not each.prompts]
        return empty if len(required) - len(empty) < needed else []

    if empty := lacking(sets):
        if unscored := [each for each in sets if each.size and not each.prompts]:
            raise NotScored(unscored)
        names = listed(each.name for each in empty)
        if any(each.skipped for each in empty):
            raise NothingToShow(f"No usable prompts in {names}. {MID_SENTENCE}")
        raise NothingToShow(f"No prompts in {names}.")
    notes = []
    if skipped := sum(each.skipped for each in sets):
        usable = sum(each.size for each in sets)
        notes.append(f"{usable:,} of {usable + skipped:,} prompts end in their answer, as a causal model needs.")
    if parameters.known_only:
        known = [each.known() for each in sets]
        if empty := lacking(known):
            raise AllWrong(f"The model gets every prompt of {listed(each.name for each in empty)} wrong.")
        left_out = sum(len(each.prompts) - len(kept.prompts) for each, kept in zip(sets, known, strict=True))
        indistinct = _count(sets, "indistinct")
        notes.append(f"Left out {counted(left_out - indistinct, 'prompt')} that the model gets wrong.")
        if indistinct:
            notes.append(f"Left out {counted(indistinct, 'pair')} whose forms have the same tokens.")
        notes += on_knowing_in_a_chat(sets) if left_out else []
        notes += filter(None, [_all_wrong(sets)])
        sets = known
    if doubtful := _count(sets, "token_warnings"):
        names = listed(each.name for each in sets if each.flags("token_warnings").any())
        notes.append(f"{counted(doubtful, 'prompt')} of {names} with an unknown word, a cut token or a doubtful space.")
    if flagged := _count(sets, "imprecise"):
        advice = next(each.prompts[0].residual_advice for each in sets if each.prompts)
        notes.append(f"{counted(flagged, 'prompt')} with a residual over {LARGE_RESIDUAL:.0%}: {advice}.")
    return [each for each in sets if each.prompts], notes


def _draws(view: View, sets: Sequence[ScoredSet], parameters: Parameters) -> bool:
    try:
        show(view, sets, parameters)
    except NothingToShow:
        return False
    return True


def on_knowing_in_a_chat(sets: Sequence[ScoredSet]) -> list[str]:
    """Returns a note for a view that says what the model knows, if that is judged by the start of a reply."""
    return [KNOWN_IN_A_CHAT] if any(each.chat and not each.flags("known").all() for each in sets) else []


def _all_wrong(sets: Sequence[ScoredSet]) -> str:
    """Names the sets, and the languages within a set, of which the model knows nothing."""
    lost = []
    for each in sets:
        if each.prompts and not each.known().prompts:
            lost.append(each.name)
        else:
            languages = each.labels("language") - each.known().labels("language") - {""}
            lost += [f"{each.name} in {language}" for language in sorted(languages)]
    return f"The model gets every prompt of {listed(lost)} wrong." if lost else ""


def _count(sets: Sequence[ScoredSet], flag: str) -> int:
    """How many prompts have this property of `Scored`."""
    return sum(int(each.flags(flag).sum()) for each in sets)
