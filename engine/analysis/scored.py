"""A prompt set together with its stored results."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import Levels, fact_levels, prompt_levels, union
from kattr.engine.analysis.sparse import fact_neurons, floor, top_floor
from kattr.engine.records.inputs import SAME_TOKENS
from kattr.engine.records.results import Guess, Summary
from kattr.engine.records.space import Space
from kattr.engine.records.token_scores import TokenScores
from kattr.prompts.items import Item

T = TypeVar("T")
LARGE_RESIDUAL = 0.05
_REMEMBERED = 48


@dataclass(frozen=True)
class Scored:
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
        """Whether the model gets it right: the answer is its first choice, or beats the foil."""
        wrong = self.wrong_form
        return self.target.log_probability > wrong.log_probability if wrong else self.target.rank == 1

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
        of_foil = self.foil.token_warnings if self.foil else ()
        found = (*self.target.token_warnings, self.target.warning, *of_foil)
        return tuple(dict.fromkeys(filter(None, found)))

    @property
    def dense(self) -> bool:
        return self.target.dense and (self.foil is None or self.foil.dense)

    @property
    def imprecise(self) -> bool:
        return (self.target.residual or 0) > LARGE_RESIDUAL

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
        elif not self.known:
            # With doubtful tokens, a miss says nothing of what the model knows.
            verdict = (
                "With these tokens, it ranks the answer"
                if found
                else "The model does not know this answer: it ranks it"
            )
            found.append(f"{verdict} {target.rank:,} and predicts '{target.predictions[0].shown}'.")
        if self.unequal:
            found.append("The two forms have different numbers of tokens, so paired views leave them out.")
        if self.imprecise:
            found.append(f"The completeness residual is {target.residual:.0%}: {self.residual_advice}.")
        return found


class FactNeurons(NamedTuple):
    """Each pair of a fact's place and a neuron that it selects, as far as top neurons tell."""

    places: np.ndarray
    neurons: np.ndarray
    deep: np.ndarray  # the places of the facts that are left out, since t needs their dense scores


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
            name, self.kind, len(prompts), prompts, self.space, self.scores, token_scores=self.token_scores
        )

    def known(self) -> "ScoredSet":
        kept = self.derived("known", lambda: self._where(self.flags("known")))
        kept.whole = self.whole or self
        return kept

    def flags(self, flag: str) -> np.ndarray:
        """Whether each prompt has this property of `Scored`."""
        return self.derived(("flags", flag), lambda: np.array([bool(getattr(p, flag)) for p in self.prompts], bool))

    def exact_at(self, parameters: Parameters | None) -> "ScoredSet":
        """Without the results that kept too little for this t; with None, without all that are not dense."""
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
        return self.facts()[place]

    def fact_relations(self) -> list[str]:
        return [fact[0].item.relation for fact in self.facts()]

    def fact_hashes(self) -> np.ndarray:
        return np.array([fact_hash(fact[0].item.fact_key_in(self.kind)) for fact in self.facts()], np.int64)

    def all_scores(self, summary: Summary) -> np.ndarray:
        """[layers, width], with 0 for those that were not kept."""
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
                np.maximum.at(levels.values.reshape(-1), *self._top_by_fact(parameters)[1:])
            return Levels(levels.values, float(self._floors(parameters.absolute).max(initial=0)))

        return self.derived(("levels", parameters.p, parameters.absolute), compute)

    def selected_by_fact(self, parameters: Parameters) -> FactNeurons:
        t = np.float32(parameters.t)
        absolute = parameters.absolute
        floors = self.derived(
            ("top floors", absolute),
            lambda: np.array([max(top_floor(p.target, absolute) for p in f) for f in self.facts()], np.float32),
        )
        places, neurons, levels = self._top_by_fact(parameters)
        chosen = (levels > t) & (floors <= t)[places]
        return FactNeurons(places[chosen], neurons[chosen].astype(int), np.flatnonzero(floors > t))

    def _top_by_fact(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Places of facts, neurons and levels."""

        def compute() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            found = [fact_neurons([p.target for p in fact], parameters.p, parameters.absolute) for fact in self.facts()]
            places = np.repeat(np.arange(len(found)), [len(neurons) for neurons, _ in found])
            return places, np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found])

        return self.derived(("top", parameters.p, parameters.absolute), compute)

    def _where(self, wanted: np.ndarray) -> "ScoredSet":
        return self.part(self.name, [*compress(self.prompts, wanted)])

    def _floors(self, absolute: bool) -> np.ndarray:
        def compute() -> np.ndarray:
            by_prompt = (max(floor(s, absolute) for s in (each.target, each.foil) if s) for each in self.prompts)
            return np.fromiter(by_prompt, np.float32, len(self.prompts))

        return self.derived(("floors", absolute), compute)


def layer_statistics(summaries: Sequence[Summary], parameters: Parameters) -> np.ndarray:
    """[prompts, 3, layers]: the mean, standard deviation and maximum over each layer's neurons."""
    statistics = np.array([each.statistics for each in summaries], float)
    if parameters.per_probability:
        statistics /= np.array([each.probability for each in summaries])[:, None, None]
    return statistics


def fact_hash(key: tuple[str, ...]) -> int:
    """The same in every process."""
    return int.from_bytes(hashlib.blake2b("\0".join(key).encode(), digest_size=7).digest())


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
