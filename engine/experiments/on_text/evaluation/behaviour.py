"""What the latest evaluation of a set found for each of its prompts, by which to split or scan it."""

from typing import NamedTuple

from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.on_text.evaluation.outcomes import Outcomes
from kattr.engine.experiments.on_text.evaluation.spec import Losses, PreparedEvaluation, Replies
from kattr.engine.records.models import Model
from kattr.engine.records.runs import Run
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.store.store import Store

_CHANGES = {(True, True): "kept", (True, False): "lost", (False, True): "gained", (False, False): "missed"}


class Behaviour(NamedTuple):
    text: str  # of the unchanged model's reply
    reply: str  # right or wrong
    change: str  # under the first dose: kept, lost, gained or missed. It is empty if there was no dose.


class Evaluated(NamedTuple):
    run: Run
    judge: str
    behaviour: dict[Item, Behaviour]


def latest_evaluation(store: Store, model: Model | None, set_name: str, before: int | None = None) -> Evaluated:
    """Finds the model's latest finished evaluation of the set, of those numbered below `before`."""
    for run in store.findings.finished("evaluate", model) if model else []:
        spec = PreparedEvaluation.from_json(run.job)
        for place, task in enumerate(spec.tasks):
            if task.name == set_name and not task.is_cost and run.id < (before or run.id + 1):
                return Evaluated(run, task.judge, _behaviour(store, run, spec, place))
    raise KattrError(f"'{set_name}' has not been evaluated with this model. 'kattr evaluate' does that.")


def _behaviour(store: Store, run: Run, spec: PreparedEvaluation, task: int) -> dict[Item, Behaviour]:
    items = store.sets.items(store.runs.subjects(run)[task])
    outcomes = Outcomes.of(spec, [Finding.from_record(each, (Replies, Losses)) for each in store.findings.of(run)])
    found = {}
    for place, asked in enumerate(outcomes.asked):
        if outcomes.task[place] == task:
            was_right, *later = outcomes.counted[:2, place].tolist()
            change = _CHANGES[was_right, later[0]] if later else ""
            found[items[asked.position]] = Behaviour(
                outcomes.texts[0, place], "right" if was_right else "wrong", change
            )
    return found
