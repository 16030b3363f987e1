"""What an experiment works with: its prompts, their scores and the loaded model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from kattr.engine.attribution.batch import Query
from kattr.engine.experiments.job import JOB_VERSION, Job, by_fact, check_neurons, sampled
from kattr.engine.interventions.scaling import Scaling, scaled_logits, scaled_values
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.network import Network
from kattr.engine.reader import Reader
from kattr.engine.settings import Settings
from kattr.engine.worker.computing import Assignment, Computer
from kattr.engine.worker.predicting import guesses_for
from kattr.engine.worker.scoring import Claim
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MID_SENTENCE, Item, ends_in_answer
from kattr.store.edits import Edit
from kattr.store.findings import Record
from kattr.store.models import Scope
from kattr.store.queue import Outcome, Task
from kattr.store.results import Summary
from kattr.store.run import Run
from kattr.store.store import Store

T = TypeVar("T")
CHUNK = 16
_WRONG = "The model gets it wrong."


@dataclass(frozen=True)
class Finding:
    record: Record = field(default_factory=dict)
    edit: Edit | None = None


# A step gives the same finding whenever it runs, so an interrupted experiment skips those that it has.
Step = Callable[[], Finding]


@dataclass(frozen=True)
class Case:
    """A prompt that the model can take."""

    item: Item
    query: Query


class Bench:
    def __init__(
        self,
        store: Store,
        run: Run,
        scope: Scope,
        settings: Settings,
        checkpoint: Checkpoint,
        network: Network,
        budget: int,
    ) -> None:
        self.run, self.job, self.settings = run, Job.from_json(run.job), settings
        self.checkpoint, self.encoder, self.network, self.budget = checkpoint, checkpoint.encoder, network, budget
        self._store, self._scope, self._reader = store, scope, Reader(store)
        if self.job.version != JOB_VERSION:
            raise KattrError("Another version of kattr queued this experiment. Start it again.")
        check_neurons(self.job.neurons, scope.model)
        sets = [store.sets.items(each) for each in store.runs.sets(run)]
        split = len(sets) - len(self.job.roles)
        self.subjects = sets[:split]
        self.others = {role: self._visible(items) for role, items in zip(self.job.roles, sets[split:], strict=True)}

    def facts(self, whole: bool = True) -> tuple[list[list[Item]], Step]:
        """The sample to work on, and a step that says what it leaves out. Unless `whole`, each prompt stands alone."""
        total, usable = sum(map(len, self.subjects)), [self._visible(items) for items in self.subjects]
        groups = [group for items in usable for group in (by_fact(items) if whole else ([item] for item in items))]
        facts = sampled(groups, self.job.limit, self.job.seed)
        if not facts:
            raise KattrError(f"{MID_SENTENCE} Here none does.")
        visible, taken = sum(map(len, usable)), sum(map(len, facts))
        notes = [f"{visible:,} of {total:,} prompts end in their answer, as a causal model needs."] * (visible < total)
        notes += [f"A sample of {taken:,} of {visible:,} prompts, with seed {self.job.seed}."] * (taken < visible)
        return facts, partial(Finding, {"notes": notes})

    def cases(self, items: Sequence[Item]) -> tuple[list[Case], list[str]]:
        """Those that can be measured, and why the others cannot."""
        cases, reasons = [], []
        for item in items:
            try:
                cases.append(Case(item, self.encoder.encode(item.prompt, item.target)))
            except KattrError as error:
                reasons.append(str(error))
        return cases, reasons

    def subject_cases(self, items: Sequence[Item]) -> tuple[list[Case], list[str]]:
        """As `cases`, without those that the model gets wrong if the job says so."""
        cases, reasons = self.cases(items)
        if not self.job.known_only:
            return cases, reasons
        doubts = [self._why_unknown(case) for case in cases]
        known = [case for case, doubt in zip(cases, doubts, strict=True) if not doubt]
        return known, reasons + [doubt for doubt in doubts if doubt]

    def scoring_steps(self, items: Sequence[Item]) -> list[Step]:
        return [partial(self._score_missing, chunk) for chunk in chunks(items)]

    def score(self, items: Sequence[Item], settings: Settings, reuse: bool) -> list[Outcome]:
        """Scores the items' targets and stores the results. Outcomes come in the items' order."""
        store, model = self._store, self._scope.model
        assignment = Assignment.of(self.checkpoint, settings, dense=True)
        tasks = [Task(place, item.prompt, (item.target,)) for place, item in enumerate(items)]
        claim = Claim(tasks, self.encoder, assignment, lambda keys: store.results.known(keys if reuse else (), True))
        batches = claim.outcomes(Computer(self.network, self.encoder, assignment, self.budget))
        outcomes = sorted((outcome for batch in batches for outcome in batch), key=lambda outcome: outcome.task.id)
        store.queue.keep(store.models.ensure_scope(model, settings.spec), outcomes)
        return outcomes

    def summaries(self, items: Sequence[Item]) -> list[Summary | None]:
        """None where a prompt could not be scored."""
        return self._store.results.summaries(self._scope, [(item.prompt, item.target) for item in items])

    def scores_of(self, items: Sequence[Item]) -> list[np.ndarray]:
        """Flat, for those that could be scored."""
        return [self._reader.scores(summary).ravel() for summary in self.summaries(items) if summary]

    def guesses(self, scalings: Sequence[Scaling]) -> list[Record]:
        found: list[Record] = [{}] * len(scalings)
        for place, logits in scaled_logits(self.network, scalings, self.budget):
            [[guess]] = guesses_for(logits[None], [scalings[place].query], self.encoder)
            found[place] = {
                "probability": guess.probability,
                "rank": guess.rank,
                "predictions": guess.record()["predictions"],
            }
        return found

    def probabilities(self, scalings: Sequence[Scaling]) -> list[float]:
        return scaled_values(self.network, scalings, "probability", self.budget).tolist()

    def random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.job.seed, *purpose])

    def named(self, neurons: np.ndarray) -> list[list[int]]:
        return np.column_stack(np.divmod(neurons, self.network.width)).tolist()

    def _score_missing(self, items: Sequence[Item]) -> Finding:
        self.score(items, self.settings, reuse=True)
        return Finding()

    def _why_unknown(self, case: Case) -> str:
        """Empty if the model gets it right."""
        if not case.item.foil:
            return "" if self.guesses([Scaling(case.query)])[0]["rank"] == 1 else _WRONG
        foils, _ = self.cases([Item(case.item.prompt, case.item.foil)])
        if any(foil.query.answers == case.query.answers for foil in foils):
            return "The model reads both forms as the same tokens."
        likeliest = np.argmax(self.probabilities([Scaling(each.query) for each in (*foils, case)]))
        return "" if likeliest == 1 else _WRONG

    def _visible(self, items: list[Item]) -> list[Item]:
        return [item for item in items if not self.encoder.causal or ends_in_answer(item.prompt)]


def chunks(values: Sequence[T], size: int = CHUNK) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def prompt_records(cases: Sequence[Case], columns: Mapping[str, Sequence[object]]) -> list[Record]:
    return [
        {"prompt": case.item.prompt, "target": case.item.target} | {name: each[row] for name, each in columns.items()}
        for row, case in enumerate(cases)
    ]
