"""What a job's steps work with: its prompts, their scores and the loaded model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from kattr.engine.analysis.scored import KNOWN_IN_A_CHAT
from kattr.engine.experiments.controls import highest
from kattr.engine.experiments.edit_bench import EditBench
from kattr.engine.experiments.finding import AnswerStats, Finding, Step
from kattr.engine.experiments.sampling import by_fact, chunks, joined, sampled, split_like
from kattr.engine.experiments.spec import Sampling
from kattr.engine.experiments.text_bench import TextBench
from kattr.engine.experiments.token_bench import PlacedCase, TokenBench
from kattr.engine.models.forms import Forms
from kattr.engine.models.network import Network
from kattr.engine.models.overlay import overlaid
from kattr.engine.models.query import Query, Scaling
from kattr.engine.models.saving import save_folder
from kattr.engine.models.source import ModelSource
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.edits import Overlay
from kattr.engine.records.places import ZERO
from kattr.engine.records.results import Choice, Summary, Trial
from kattr.engine.records.runs import Run
from kattr.engine.records.space import Neuron, Space, Unit, are_heads
from kattr.engine.records.token_scores import TokenScores
from kattr.engine.records.words import WordsWanted
from kattr.engine.scoring.batching import capacity
from kattr.engine.scoring.choices import choices_among
from kattr.engine.scoring.heads import attention_of, mean_output_sizes
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.predicting import guesses_under, predict
from kattr.engine.scoring.scaling import activations_of, direct_effects, scaled_logits, scaled_values
from kattr.engine.scoring.settings import Settings
from kattr.engine.scoring.words import firing_activations, firing_signs, moving_query, promoted_words
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MID_SENTENCE, Item, PromptSet, ends_in_answer
from kattr.store.store import Store

T = TypeVar("T")
_PREFERS_A_FOIL = "The model prefers a foil."
_NOT_FIRST = "The answer is not the model's first choice."


class ScoreCache(Protocol):
    """The run's stored scores."""

    def score(self, items: Sequence[Item], settings: Settings, budget: int, reuse: bool) -> list[Summary | str]:
        """Scores and stores. Gives each item's summary, or why it failed; empty text where `reuse` found it stored."""

    def summaries(self, items: Sequence[Item]) -> list[Summary | None]: ...

    def scores(self, summary: Summary) -> np.ndarray: ...

    def token_scores(self, summary: Summary) -> TokenScores: ...


@dataclass(frozen=True)
class Case:
    """A prompt that the model can take."""

    item: Item
    query: Query


@dataclass
class Bench:
    run: Run
    sampling: Sampling
    subjects: Sequence[PromptSet]
    controls: Mapping[str, Sequence[Item]]  # by role
    source: ModelSource
    load: Callable[[], Network]
    budget_for: Callable[[Network], int]
    cache: ScoreCache
    store: Store
    scope: int  # its id
    # The worker calls these before it leaves the run unfinished, for a plan that holds work in memory.
    before_leaving: list[Callable[[], None]] = field(default_factory=list)

    @cached_property
    def network(self) -> Network:
        return self.load()

    @cached_property
    def budget(self) -> int:
        """The memory that one batch may take, in token-layers. The worker lowers it if a step runs out."""
        return self.budget_for(self.network)

    @property
    def settings(self) -> Settings:
        return Settings.of(self.run)

    @property
    def tokeniser(self) -> Tokeniser:
        return self.source.tokeniser

    @property
    def space(self) -> Space:
        return self.network.space

    @property
    def tokens(self) -> TokenBench:
        return TokenBench(self.network, self.tokeniser, self.settings, self.budget)

    @property
    def texts(self) -> TextBench:
        return TextBench(self.network, self.source, self.store.scans, self.budget)

    @property
    def edits(self) -> EditBench:
        return EditBench(self.network, self.source, self.budget)

    def space_of(self, units: Sequence[Unit]) -> Space:
        """Returns what numbers these: the model's neurons, or its heads."""
        return self.network.head_space if are_heads(units) else self.space

    def control(self, role: str) -> list[Item]:
        """Returns the prompts of the set with this role, less those that a causal model cannot score."""
        return self._visible(self.controls[role])

    def all_facts(self, whole: bool = True) -> list[list[Item]]:
        """Returns the prompts that the model can score, grouped by fact. Unless `whole`, each is a group alone."""
        groups: list[list[Item]] = []
        for each in self.subjects:
            items = self._visible(each.items)
            groups += by_fact(items, each.kind) if whole else [[item] for item in items]
        if not groups:
            raise KattrError(f"{MID_SENTENCE} Here none does.")
        return groups

    def facts(self, whole: bool = True) -> tuple[list[list[Item]], Step]:
        """Returns a seeded sample of the facts, and a step whose notes say what the sample leaves out."""
        return self.sample(self.all_facts(whole))

    def sample(self, groups: list[list[Item]]) -> tuple[list[list[Item]], Step]:
        """Samples these facts down to the spec's limit, and returns them as `facts` does."""
        limit, seed = self.sampling.limit, self.sampling.seed
        total = sum(len(each.items) for each in self.subjects)
        visible = sum(len(self._visible(each.items)) for each in self.subjects)
        available = sum(map(len, groups))
        notes = []
        if visible < total:
            notes.append(f"{visible:,} of {total:,} prompts end in their answer, as a causal model needs.")
        if self.sampling.known_only and self.settings.chat:
            notes.append(KNOWN_IN_A_CHAT)
        if any(item.aliases for fact in groups for item in fact):
            notes.append("Probabilities and ranks are of each prompt's target, and not of its aliases.")
        if available <= limit:
            return groups, partial(Finding, notes=notes)

        # With no known prompt, the steps say why each one of a plain sample was left out.
        known, tried = self._known_facts(groups) if self.sampling.known_only else ([], 0)
        facts = sampled(known or groups, limit, seed)
        notes.append(f"A sample of {sum(map(len, facts)):,} of {available:,} prompts, with seed {seed}.")
        if known:
            notes.append(f"It is drawn from {sum(map(len, known)):,} that the model gets right, of {tried:,} tried.")
        return facts, partial(Finding, notes=notes)

    def cases(self, items: Sequence[Item]) -> tuple[list[Case], list[str]]:
        """Tokenises the items at the scored positions. Returns those that fit, and a reason for each other."""
        cases = []
        reasons = []
        for item in items:
            try:
                cases.append(Case(item, moving_query(self.tokeniser, item, self.settings.at)))
            except KattrError as error:
                reasons.append(str(error))
        return cases, reasons

    def subject_cases(self, items: Sequence[Item]) -> tuple[list[Case], list[str]]:
        """Works as `cases`, but under `known_only` also leaves out those that the model gets wrong."""
        cases, reasons = self.cases(items)
        if not self.sampling.known_only:
            return cases, reasons
        doubts = self._why_unknown(cases)
        known = [case for case, doubt in zip(cases, doubts, strict=True) if not doubt]
        return known, reasons + [doubt for doubt in doubts if doubt]

    def placed_cases(self, items: Sequence[Item]) -> tuple[list[PlacedCase], list[str]]:
        """Works as `subject_cases`, and gives each case the settings' baseline and objective."""
        known, unknown = self.subject_cases(items)
        cases, reasons = self.tokens.cases([case.item for case in known])
        return cases, unknown + reasons

    def forms_of(self, item: Item) -> Forms:
        """Returns the item's right and wrong forms, at the scored positions."""

        def encode(answer: str) -> Query:
            return moving_query(self.tokeniser, replace(item, target=answer), self.settings.at)

        return Forms.of(self.tokeniser, item, encode)

    def choices(self, asked: Sequence[Forms], scalings: Sequence[Scaling] = ()) -> list[Choice]:
        return choices_among(self.network, self.tokeniser, asked, self.budget, scalings)

    def steps_over(self, parts: Sequence[T], measure: Callable[[Sequence[T]], list[Finding]]) -> list[Step]:
        """A step for each part. A large device measures many parts at once, and their steps hand out what it found.

        So a plan is the same on every device, and a run can go on from one to another.
        """
        at_once = capacity(self.budget)

        @lru_cache(maxsize=1)
        def measured(first: int) -> list[Finding]:
            return measure(parts[first : first + at_once])

        def step(place: int) -> Finding:
            offset = place % at_once
            return measured(place - offset)[offset]

        return [partial(step, place) for place in range(len(parts))]

    def scoring_steps(self, items: Sequence[Item]) -> list[Step]:
        steps = self.steps_over(list(chunks(items)), self._score_missing)
        lacking = sum(not item.wrong_forms for item in items)
        if lacking and self.settings.contrasts and self.settings.baseline == ZERO:
            note = f"{counted(lacking, 'prompt')} without a foil could not be scored, and so chose no neurons."
            steps.append(partial(Finding, notes=[note]))
        return steps

    def scores_of(self, items: Sequence[Item]) -> list[np.ndarray]:
        """Returns the stored scores of each item that has some, flattened over layers."""
        return [self.cache.scores(summary).ravel() for summary in self.cache.summaries(items) if summary]

    def answer_stats(self, scalings: Sequence[Scaling]) -> list[AnswerStats]:
        return [AnswerStats.of(each) for each in guesses_under(self.network, self.tokeniser, scalings, self.budget)]

    def predict(self, prompt: str, answers: Sequence[str]) -> Trial:
        return predict(self.network, self.tokeniser, prompt, answers)

    def promoted_words(self, wanted: WordsWanted) -> list[tuple[str, ...]]:
        return promoted_words(self.network, self.source, self.settings.at, wanted, self.budget)

    def save_model(self, folder: Path) -> str:
        return save_folder(self.network, self.tokeniser, folder)

    def likeliest(self, query: Query) -> int:
        """Returns the token that the model predicts at the answer's first position."""
        [(_, _, logits)] = scaled_logits(self.network, [Scaling(query)], self.budget)
        return int(logits[0, 0].argmax())

    def probabilities(self, scalings: Sequence[Scaling]) -> list[float]:
        return scaled_values(self.network, scalings, Probability(), self.budget).tolist()

    def activations(self, cases: Sequence[Case], of_heads: bool = False) -> np.ndarray:
        """Returns [cases, neurons], averaged over the scored positions. A causal model's outsized first is left out.

        A head's activation is the length of what it adds to the stream.
        """
        queries = [case.query for case in cases]
        if self.tokeniser.causal:
            queries = [_without_first_position(query) for query in queries]
        return (mean_output_sizes if of_heads else activations_of)(self.network, queries, self.budget)

    def attention(self, query: Query, head: int) -> tuple[np.ndarray, np.ndarray]:
        return attention_of(self.network, query, *divmod(head, self.network.head_count))

    def firing(self, cases: Sequence[Case]) -> np.ndarray:
        """Returns mean activations as [cases, neurons]. A gated neuron's tokens are weighted by its effect there."""
        return firing_activations(self.network, [case.query for case in cases], self.budget)

    def most_active(self, activations: np.ndarray, count: int) -> np.ndarray:
        """Returns the most active neurons. In a gated model only size counts, since a sign means nothing there."""
        return highest(np.abs(activations) if self.network.gated else activations, count)

    def signs(self, activations: np.ndarray) -> np.ndarray:
        """Returns the sign that each neuron has when it fires, from activations as [cases, neurons]."""
        return firing_signs(self.network, activations)

    def direct_effect(self, neuron: Neuron, sign: int, queries: Sequence[Query]) -> np.ndarray:
        """Returns how much the neuron's value vector changes the logit of each word in the vocabulary."""
        [effects] = direct_effects(self.network, [neuron], np.array([sign], np.float32), queries, self.budget)
        return effects[: len(self.tokeniser.pretrained)]

    def value_vectors(self, numbers: np.ndarray) -> np.ndarray:
        """Returns each neuron's column of the down projection, as [neurons, hidden]."""
        columns = [self.network.value_vectors(layer)[:, index] for layer, index in self.space.neurons(numbers)]
        return np.stack([column.float().cpu().numpy() for column in columns])

    def word_vector(self, token: int) -> np.ndarray:
        return self.network.unembedding.weight[token].float().cpu().numpy()

    def overlaid(self, overlay: Overlay) -> AbstractContextManager[None]:
        return overlaid(self.network, overlay)

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.sampling.seed, *purpose])

    def _score_missing(self, parts: Sequence[Sequence[Item]]) -> list[Finding]:
        found = self.cache.score(joined(parts), self.settings, self.budget, reuse=True)
        if self.settings.baseline == ZERO:
            return [Finding() for _ in parts]
        # A twin or a subject may be at fault, which the steps that measure a prompt would not notice.
        reasons = ([each for each in own if each and isinstance(each, str)] for own in split_like(found, parts))
        return [Finding(unscored=own) for own in reasons]

    def _known_facts(self, facts: Sequence[list[Item]]) -> tuple[list[list[Item]], int]:
        """Tries facts in a seeded order until their known prompts fill the limit. Also returns how many were tried."""
        known: dict[int, list[Item]] = {}
        tried = found = 0
        for places in chunks(self.random().permutation(len(facts)).tolist()):
            items = joined(facts[place] for place in places)
            right = {case.item for case in self.subject_cases(items)[0]}
            known |= {place: [item for item in facts[place] if item in right] for place in places}
            tried += len(items)
            found += sum(item in right for item in items)
            if found >= self.sampling.limit:
                break
        return [known[place] for place in sorted(known) if known[place]], tried

    def _why_unknown(self, cases: Sequence[Case]) -> list[str]:
        """Returns why each case is not known, or "" if the model gets it right."""
        doubts: dict[Case, str] = {}
        asked: dict[Case, Forms] = {}
        for case in cases:
            try:
                asked[case] = self.forms_of(case.item)
            except KattrError as error:
                doubts[case] = str(error)
        for case, choice in zip(asked, self.choices([*asked.values()]), strict=True):
            reason = _PREFERS_A_FOIL if case.item.wrong_forms else _NOT_FIRST
            doubts[case] = "" if choice.is_right else reason
        return [doubts[case] for case in cases]

    def _visible(self, items: Sequence[Item]) -> list[Item]:
        return [item for item in items if not self.tokeniser.causal or ends_in_answer(item.prompt)]


def _without_first_position(query: Query) -> Query:
    later = tuple(position for position in query.moved if position > 0)
    return replace(query, moved=later or query.moved)
