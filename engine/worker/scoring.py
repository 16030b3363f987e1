"""From tasks to the queries that must be computed, and from their results back to the tasks' outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from kattr.engine.attribution.batch import Query
from kattr.engine.models.encoding import Encoder
from kattr.engine.worker.computing import Assignment, Computed
from kattr.prompts.errors import KattrError
from kattr.store.queue import Outcome, Task
from kattr.store.results import Lookup


@dataclass
class _Pending:
    """A task whose answers are not all scored yet."""

    outcome: Outcome
    missing: set[str] = field(default_factory=set)


class Claim:
    """Some tasks, tokenised. `known` says which keys need no computing."""

    def __init__(
        self, tasks: Sequence[Task], encoder: Encoder, assignment: Assignment, known: Callable[[list[str]], set[str]]
    ) -> None:
        self.size = len(tasks)
        self._settled: list[Outcome] = []
        self._work: list[Query] = []
        self._waiting: dict[str, list[_Pending]] = defaultdict(list)
        encoded = []
        for task in tasks:
            try:
                forms = [encoder.read(task.prompt, answer) for answer in task.answers]
                encoded.append((task, forms, [assignment.keys(form.query)[0] for form in forms]))
            except KattrError as error:
                self._settled.append(Outcome(task, error=str(error)))
        stored = known([key for _, _, keys in encoded for key in keys])
        for task, forms, keys in encoded:
            by_key = {key: form.query for key, form in zip(keys, forms, strict=True)}
            lookups = tuple(
                Lookup(task.prompt, answer, key, form.shown)
                for answer, key, form in zip(task.answers, keys, forms, strict=True)
            )
            pending = _Pending(Outcome(task, lookups), by_key.keys() - stored)
            self._work += _merged(
                [q for key, q in by_key.items() if key in pending.missing and key not in self._waiting]
            )
            for key in pending.missing:
                self._waiting[key].append(pending)
            if not pending.missing:
                self._settled.append(pending.outcome)

    def outcomes(self, compute: Callable[[list[Query]], Iterable[Computed]]) -> Iterator[list[Outcome]]:
        """A batch at a time. `compute` is called only if something is missing."""
        if self._settled:
            yield self._settled
        for results in compute(self._work) if self._work else ():
            yield list(self._completed_by(results))

    def _completed_by(self, results: Computed) -> Iterator[Outcome]:
        for key, result in results.items():
            for index, pending in enumerate(self._waiting.pop(key)):
                outcome = pending.outcome
                if isinstance(result, str):
                    pending.outcome = replace(outcome, error=result)
                else:
                    fresh = outcome.computed or index == 0  # later askers count as cached
                    pending.outcome = replace(outcome, results=(*outcome.results, result), computed=fresh)
                pending.missing.remove(key)
                if not pending.missing:
                    yield pending.outcome


def _merged(queries: list[Query]) -> list[Query]:
    """A good and a bad form of equal length usually have the same input, and then share its forward passes."""
    if len(queries) == 2 and len({(query.token_ids, query.positions) for query in queries}) == 1:
        return [replace(queries[0], answers=queries[0].answers + queries[1].answers)]
    return queries
