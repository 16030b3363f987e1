"""A prompt set together with its stored results."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from kattr.engine.analysis.digest import FLAGS, Digest, Page, digest_of
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import Levels, fact_levels, prompt_levels, union
from kattr.engine.analysis.sparse import FactNeurons, packed_tops
from kattr.engine.records.inputs import SAME_TOKENS
from kattr.engine.records.results import FLOATS, Guess, Summary
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TokenScores
from kattr.prompts.items import Item

T = TypeVar("T")
LARGE_RESIDUAL = 0.05
KNOWN_IN_A_CHAT = (
    "Without foils, a prompt counts as right or known only if the reply begins with its answer. "
    "To go by whole replies, evaluate the set, and split it by reply."
)
OF_THE_TARGET = "Probabilities are of the target alone, and so are scores, unless by margin or difference."
_REMEMBERED = 48
_PAGE = 2048


@dataclass(frozen=True)
class Scored:
    """One item with its results. `store/digest_pages.py` works out the `FLAGS` among its properties in SQL too."""

    item: Item
    target: Summary
    foil: Summary | None = None
    precision: str = "float32"

    @property
    def wrong_form(self) -> Guess | None:
        """What the model makes of the foil, whether or not that has scores of its own."""
        return self.foil or self.target.foil

    @property
    def forms(self) -> tuple[Guess, ...]:
        """The answer, and the foil if it has one."""
        return (self.target, self.wrong_form) if self.wrong_form else (self.target,)

    @property
    def known(self) -> bool:
        """Whether the model gets it right: a right form beats every foil or, with no foil, is its first choice."""
        if self.target.choice:
            return self.target.choice.is_right
        wrong = self.wrong_form
        return self.target.log_probability > wrong.log_probability if wrong else self.target.rank == 1

    @property
    def is_right_by_alias(self) -> bool:
        """Whether the model is right, but gives most of that probability to other forms than the target."""
        choice = self.target.choice
        return choice is not None and choice.is_right and choice.right - self.target.log_probability > math.log(2)

    @property
    def margin(self) -> float | None:
        if self.target.choice:
            return self.target.choice.margin
        return self.target.log_probability - self.wrong_form.log_probability if self.wrong_form else None

    @property
    def unequal(self) -> bool:
        """Forms with different numbers of tokens have different inputs, so their scores do not compare."""
        return self.foil is not None and len(self.foil.tokens) != len(self.target.tokens)

    @property
    def indistinct(self) -> bool:
        """Whether the two forms are one to the model, as when it drops accents."""
        return self.foil is not None and self.foil.tokens == self.target.tokens

    @property
    def token_warnings(self) -> tuple[str, ...]:
        found = [*self.target.token_warnings, self.target.warning]
        if self.foil:
            found += self.foil.token_warnings
        if self.wrong_form and self.wrong_form.warning:
            found.append(f"For the foil: {self.wrong_form.warning}")
        return tuple(dict.fromkeys(filter(None, found)))

    @property
    def dense(self) -> bool:
        return self.target.dense and (self.foil is None or self.foil.dense)

    @property
    def imprecise(self) -> bool:
        return bool(are_imprecise(self.target.residuals))

    @property
    def residual_advice(self) -> str:
        if self.precision == "bfloat16":
            return "bfloat16's rounding can cause that, so try --precision float32"
        return "try a rule with more nodes"

    @property
    def warnings(self) -> list[str]:
        target = self.target
        found = list(self.token_warnings)
        if self.indistinct:
            found.append(SAME_TOKENS)
        elif self.wrong_form and not self.known:
            found.append("The model prefers the wrong form.")
        elif target.choice and self.item.foils and not self.known:
            found.append(f"The model prefers the foil '{target.choice.preferred}'.")
        elif not self.known:
            # A miss says nothing of what the model knows if the tokens are in doubt, or if a reply would lead up to it.
            verdict = (
                "With these tokens, it ranks the answer"
                if found
                else "The answer is not the model's first choice: it ranks it"
            )
            found.append(f"{verdict} {target.rank:,} and predicts '{target.predictions[0].shown}'.")
        if target.choice and self.is_right_by_alias:
            found.append(f"The model is right by '{target.choice.preferred}'. {OF_THE_TARGET}")
        if self.unequal:
            found.append("The two forms have different numbers of tokens, so paired views leave them out.")
        if self.imprecise:
            found.append(f"The completeness residual is {target.residual:.0%}: {self.residual_advice}.")
        return found


@dataclass(frozen=True, eq=False)
class UnreadPrompts(Sequence[Scored]):
    """A large set's prompts. Their digest is at hand, and each is read from the store only when it is asked for."""

    digest: Digest
    read: Callable[[list[int]], list[Scored]]  # takes rising positions in the list

    def __len__(self) -> int:
        return len(self.digest.rows)

    def __getitem__(self, place: Any) -> Any:
        return list(self)[place] if isinstance(place, slice) else next(iter(self.where(np.array([place]))))

    def __iter__(self) -> Iterator[Scored]:
        return iter(self.read(self.digest.column("position").tolist()))

    def where(self, wanted: np.ndarray) -> "UnreadPrompts":
        return replace(self, digest=self.digest.where(wanted))


@dataclass(eq=False)
class ScoredSet:
    name: str
    kind: str
    size: int  # with the prompts that are not scored
    prompts: Sequence[Scored]
    space: Space
    scores: Callable[[Summary], np.ndarray]
    skipped: int = 0  # prompts that a causal model cannot score, which `size` leaves out
    too_sparse: int = 0  # prompts that are left out because only their top neurons were kept
    token_scores: Callable[[Summary], TokenScores] | None = None
    chat: bool = False  # whether its prompts were asked in one
    whole: "ScoredSet | None" = None  # with every scored prompt, if some are left out here

    def __post_init__(self) -> None:
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remembers what does not depend on t, so that views can follow t at once."""
        value = self._derived.pop(key) if key in self._derived else compute()
        self._derived[key] = value
        if len(self._derived) > _REMEMBERED:
            del self._derived[next(iter(self._derived))]
        return value

    def part(self, name: str, prompts: Sequence[Scored]) -> "ScoredSet":
        return ScoredSet(
            name,
            self.kind,
            len(prompts),
            prompts,
            self.space,
            self.scores,
            token_scores=self.token_scores,
            chat=self.chat,
        )

    def known(self) -> "ScoredSet":
        kept = self.derived("known", lambda: self._where(self.flags("known")))
        kept.whole = self.whole or self
        return kept

    def digest(self, absolute: bool | None = None, t: float = np.inf) -> Digest:
        """The set as columns. Only floors and levels depend on `absolute`, and only top neurons on t."""
        if isinstance(self.prompts, UnreadPrompts):
            kept = self.prompts.digest
            if absolute is None or kept.serves(absolute, t):
                return kept
        absolute = bool(absolute)
        return self.derived(("digest", absolute), lambda: digest_of(_pages(self.prompts), self.kind, absolute, 0))

    def flags(self, flag: str) -> np.ndarray:
        """Whether each prompt has this one of the `FLAGS`."""
        return self.digest().column(flag)

    def labels(self, name: str) -> set[str]:
        """The relations or the languages that its prompts have."""
        digest = self.digest()
        return {digest.labels[place] for place in np.unique(digest.column(name))}

    def exact_at(self, parameters: Parameters | None) -> "ScoredSet":
        """Leaves out the prompts that kept too few scores for this t. With None, it keeps only dense ones."""
        exact = self._floors(parameters.absolute) <= np.float32(parameters.t) if parameters else self.flags("dense")
        if exact.all():
            return self
        kept = self.derived(("exact", exact.tobytes()), lambda: self._where(exact))
        kept.whole = self.whole or self
        kept.size = self.size
        kept.skipped = self.skipped
        kept.too_sparse = int((~exact).sum())
        return kept

    def facts(self) -> list[list[Scored]]:
        def group() -> list[list[Scored]]:
            grouped = defaultdict(list)
            for each in self.prompts:
                grouped[each.item.fact_key_in(self.kind)].append(each)
            return list(grouped.values())

        return self.derived("facts", group)

    def fact_at(self, place: int) -> list[Scored]:
        if isinstance(self.prompts, UnreadPrompts):
            return list(self.prompts.where(self.digest().facts == place))
        return self.facts()[place]

    def all_scores(self, summary: Summary) -> np.ndarray:
        """[layers, width], with 0 for the scores that were not kept."""
        if summary.dense:
            return self.scores(summary)
        scores = np.zeros(self.space, np.float32)
        scores.flat[summary.top_neurons] = summary.top_scores
        return scores

    def fact_levels(self, fact: Sequence[Scored], parameters: Parameters) -> np.ndarray:
        levels = [prompt_levels(self.all_scores(each.target), parameters.absolute) for each in fact]
        return fact_levels(levels, parameters.p)

    def levels(self, parameters: Parameters) -> Levels:
        """A set's neurons are the union of its facts' neurons."""

        def compute() -> Levels:
            dense = [fact for fact in self.facts() if any(each.target.dense for each in fact)]
            levels = union((self.fact_levels(fact, parameters) for fact in dense), self.space)
            if len(dense) < len(self.facts()):
                top = self.fact_neurons(replace(parameters, t=0), with_levels=True)
                np.maximum.at(levels.values.reshape(-1), top.neurons, top.levels)
            return Levels(levels.values, float(self._floors(parameters.absolute).max(initial=0)))

        return self.derived(("levels", parameters.p, parameters.absolute), compute)

    def fact_neurons(self, parameters: Parameters, with_levels: bool = False) -> FactNeurons:
        """What each fact selects among its prompts' top neurons. Below a fact's floor, it may select others too."""
        return self.digest(parameters.absolute, parameters.t).fact_neurons(parameters.p, parameters.t, with_levels)

    def _where(self, wanted: np.ndarray) -> "ScoredSet":
        if isinstance(self.prompts, UnreadPrompts):
            return self.part(self.name, self.prompts.where(wanted))
        return self.part(self.name, [*compress(self.prompts, wanted)])

    def _floors(self, absolute: bool) -> np.ndarray:
        return self.digest(absolute).column("floor")


def are_imprecise(residuals: np.ndarray) -> np.ndarray:
    """Whether the completeness residual is large, from those of the layers: [..., layers]."""
    return np.linalg.norm(residuals.astype(float), axis=-1) > LARGE_RESIDUAL


def layer_statistics(summaries: Sequence[Summary], parameters: Parameters) -> np.ndarray:
    """[prompts, 3, layers]: the mean, standard deviation and maximum over each layer's neurons."""
    statistics = np.array([each.statistics for each in summaries], float)
    if parameters.per_probability:
        statistics /= np.array([each.probability for each in summaries])[:, None, None]
    return statistics


def without_repeats(sets: Sequence[ScoredSet]) -> list[ScoredSet]:
    """Each set, less the prompts that an earlier one has."""

    def compute() -> list[ScoredSet]:
        earlier: set[Item] = set()
        kept = []
        for scored in sets:
            own = [each for each in scored.prompts if each.item not in earlier]
            kept.append(scored if len(own) == len(scored.prompts) else scored.part(scored.name, own))
            earlier.update(each.item for each in own)
        return [each for each in kept if each.prompts]

    return sets[0].derived(("without repeats", *sets[1:]), compute)


def _pages(prompts: Sequence[Scored]) -> Iterator[Page]:
    prompts = list(prompts)
    for start in range(0, max(1, len(prompts)), _PAGE):
        own = prompts[start : start + _PAGE]
        foils = [each.foil for each in own]
        yield Page(
            range(start, start + len(own)),
            [each.item for each in own],
            {flag: [bool(getattr(each, flag)) for each in own] for flag in FLAGS},
            [each.target.dense for each in own],
            *packed_tops([each.target for each in own]),
            [foil.top_scores.astype(FLOATS).tobytes() if foil and not foil.dense else b"" for foil in foils],
        )
