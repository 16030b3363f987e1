"""Turns tasks into the questions that must be computed, and their results into the tasks' outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from kattr.engine.models.tokeniser import Encoded, Tokeniser
from kattr.engine.records.models import lookup_answers
from kattr.engine.records.results import Result
from kattr.engine.scoring.question import Question, first_question, placed_as, questions_for
from kattr.engine.scoring.scorer import Answered
from kattr.engine.worker.scoring_setup import ScoringSetup
from kattr.prompts.errors import KattrError
from kattr.store.queue import Outcome, Task
from kattr.store.results import Lookup

# This is `Scorer.score`, or `Cluster.score`.
Compute = Callable[[Sequence[Question]], Iterable[Answered]]


@dataclass(slots=True)
class _Pending:
    """A task whose results are not all there yet."""

    task: Task
    lookups: tuple[Lookup, ...]
    missing: int = 0
    results: tuple[Result, ...] = ()
    computed: bool = False
    error: str | None = None

    def outcome(self) -> Outcome:
        return Outcome(self.task, self.lookups, self.results, self.computed, self.error)


class TokenisedTasks:
    """Some tasks with their questions. `known` picks out the keys that are cached, and so need no computing."""

    def __init__(
        self,
        tasks: Sequence[Task],
        tokeniser: Tokeniser,
        setup: ScoringSetup,
        known: Callable[[list[str]], set[str]],
    ) -> None:
        self.size = len(tasks)
        self._settled: list[Outcome] = []
        self._questions: dict[str, Question] = {}  # by key
        self._waiting: dict[str, list[_Pending]] = defaultdict(list)
        for task, forms in zip(tasks, _forms(tasks, tokeniser), strict=True):
            try:
                self._ask(task, forms, tokeniser, setup)
            except KattrError as error:
                self._settled.append(Outcome(task, error=str(error)))
        for key in known(list(self._questions)):
            del self._questions[key]
            for pending in self._waiting.pop(key):
                pending.missing -= 1
                if not pending.missing:
                    self._settled.append(pending.outcome())

    def outcomes(self, compute: Compute) -> Iterator[list[Outcome]]:
        """Yields the outcomes a batch at a time. `compute` is called only if a result is missing."""
        if self._settled:
            yield self._settled
        if not self._questions:
            return
        keys = list(self._questions)
        for answered in compute(list(self._questions.values())):
            yield [outcome for place, result in answered.items() for outcome in self._completed(keys[place], result)]

    def _ask(self, task: Task, read: Sequence[Encoded | str], tokeniser: Tokeniser, setup: ScoringSetup) -> None:
        objective = setup.objective
        forms = []
        for form in read:
            if isinstance(form, str):
                raise KattrError(form)
            forms.append(form)
        settings = setup.settings
        if task.item.has_several_forms:
            questions = [first_question(settings, tokeniser, task.item)]
        else:
            queries = placed_as(settings, tokeniser, task.item, [form.query for form in forms])
            questions = questions_for(queries, objective)
        keys = [setup.key(question) for question in questions]
        inputs = [form.shown for form in forms]
        if objective.contrasts:
            inputs = [inputs[0].with_warnings_of(inputs[-1])]
        answers = lookup_answers(task.item, objective.contrasts, settings.by_token)
        lookups = [Lookup(task.item.prompt, *each) for each in zip(answers, keys, inputs, strict=True)]
        pending = _Pending(task, tuple(lookups))
        for key, question in dict(zip(keys, questions, strict=True)).items():  # two forms may have one key
            self._questions[key] = question
            self._waiting[key].append(pending)
            pending.missing += 1

    def _completed(self, key: str, result: Result | str) -> Iterator[Outcome]:
        """Records a result, and yields the outcomes of the tasks that lacked only this one."""
        for turn, pending in enumerate(self._waiting.pop(key)):
            if isinstance(result, str):
                pending.error = result
            else:
                pending.results += (result.keyed(key),)
                pending.computed |= turn == 0  # Later tasks with the same key count as cached.
            pending.missing -= 1
            if not pending.missing:
                yield pending.outcome()


def _forms(tasks: Sequence[Task], tokeniser: Tokeniser) -> Iterator[list[Encoded | str]]:
    """Yields each task's target and foil as tokens, or the reason why one cannot be read."""
    items = [task.item for task in tasks]
    texts = [(item.prompt, answer) for item in items for answer in (item.target, item.foil) if answer]
    read = iter(tokeniser.read_many(texts))
    for item in items:
        yield [next(read) for answer in (item.target, item.foil) if answer]
