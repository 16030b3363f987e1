"""From tasks to the questions that must be computed, and from their results back to the tasks' outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.models import lookup_answers
from kattr.engine.records.results import Result
from kattr.engine.scoring.question import Question, questions_for
from kattr.engine.scoring.scorer import Answered
from kattr.engine.worker.assignment import Assignment
from kattr.prompts.errors import KattrError
from kattr.store.queue import Outcome, Task
from kattr.store.results import Lookup

# `Scorer.score`, here or on a cluster.
Compute = Callable[[Sequence[Question]], Iterable[Answered]]


@dataclass
class _Pending:
    """A task whose results are not all there yet."""

    outcome: Outcome
    missing: set[str]


class Lot:
    """Some tasks, tokenised. `known` says which keys need no computing."""

    def __init__(
        self,
        tasks: Sequence[Task],
        tokeniser: Tokeniser,
        assignment: Assignment,
        known: Callable[[list[str]], set[str]],
    ) -> None:
        self.size = len(tasks)
        self._settled: list[Outcome] = []
        self._questions: dict[str, Question] = {}  # by key
        self._waiting: dict[str, list[_Pending]] = defaultdict(list)
        asked = []
        for task in tasks:
            try:
                asked.append(_tokenised(task, tokeniser, assignment))
            except KattrError as error:
                self._settled.append(Outcome(task, error=str(error)))
        stored = known([key for _, questions in asked for key in questions])
        for outcome, questions in asked:
            missing = {key: question for key, question in questions.items() if key not in stored}
            self._questions |= missing
            pending = _Pending(outcome, set(missing))
            for key in missing:
                self._waiting[key].append(pending)
            if not missing:
                self._settled.append(outcome)

    def outcomes(self, compute: Compute) -> Iterator[list[Outcome]]:
        """A batch at a time. `compute` is called only if something is missing."""
        if self._settled:
            yield self._settled
        if not self._questions:
            return
        keys = list(self._questions)
        for answered in compute(list(self._questions.values())):
            yield [outcome for place, result in answered.items() for outcome in self._completed(keys[place], result)]

    def _completed(self, key: str, result: Result | str) -> Iterator[Outcome]:
        """The tasks that lacked only this result."""
        for turn, pending in enumerate(self._waiting.pop(key)):
            outcome = pending.outcome
            if isinstance(result, str):
                pending.outcome = replace(outcome, error=result)
            else:
                computed = outcome.computed or turn == 0  # later askers count as cached
                pending.outcome = replace(outcome, results=(*outcome.results, result.keyed(key)), computed=computed)
            pending.missing.remove(key)
            if not pending.missing:
                yield pending.outcome


def _tokenised(task: Task, tokeniser: Tokeniser, assignment: Assignment) -> tuple[Outcome, dict[str, Question]]:
    """The task's outcome with its lookups, and its questions by key."""
    objective = assignment.objective
    forms = [tokeniser.read(task.prompt, answer) for answer in (task.target, task.foil) if answer]
    questions = questions_for([form.query for form in forms], objective)
    keys = [assignment.key(question) for question in questions]
    inputs = [form.shown for form in forms]
    if objective.contrasts:
        inputs = [inputs[0].with_warnings_of(inputs[1])]
    answers = lookup_answers(task.target, task.foil, objective.contrasts)
    lookups = tuple(Lookup(task.prompt, *each) for each in zip(answers, keys, inputs, strict=True))
    return Outcome(task, lookups), dict(zip(keys, questions, strict=True))
