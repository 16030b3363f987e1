"""The forms that start a job, score sets, or repeat a past run. Each is built from the declared fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from kattr.engine.experiments.job import Job
from kattr.engine.lab.jobs import CheckedJob, Handle
from kattr.engine.lab.lab import Lab
from kattr.engine.lab.recipes import SCORING_FIELDS, Recipe
from kattr.engine.lab.repeating import changed_settings, checked_repeat
from kattr.engine.records.estimates import Estimate
from kattr.engine.records.options import Field, Neurons, fields_of
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr_tui.experiments.choices_form import Changes, ChoicesForm, labels_of
from kattr_tui.progress import describe_estimate, describe_memory, describe_quick, describe_time
from kattr_tui.session import Session

T = TypeVar("T")

_SETTINGS = fields_of(Settings)
_SCORED_SETS = SCORING_FIELDS["sets"]
_FIRST_ROWS = 4  # of a job's fields. The others are folded while they have their defaults.


class JobForm(ChoicesForm[Any]):
    """It closes with the job's handle, once the job is queued."""

    def __init__(
        self, session: Session, job: Job[Any], filled: Mapping[str, Any], origin: Run | None = None, model: str = ""
    ) -> None:
        """The job works on `model` if that is given, or else on the model of the run `origin`, or on the shown one."""
        self._job = job
        self._origin = origin or session.opened
        own = job.spec.fields()
        filled = {name: value for name, value in filled.items() if name in own}
        settings = Settings.of(origin) if origin else session.shown_settings
        self._model = model or settings.model
        declared = [*own.values(), *_settings_of(job)]
        if model or any(own[name].type == Neurons and filled[name] for name in filled):
            # Neurons' numbers mean nothing in another model.
            declared = [field for field in declared if field.name != "model"]
        usual = {name: field.default for name, field in own.items()} | job.spec.choices_in(session.parameters)
        shown = _prominent(job)
        heading = f"{job.summary.partition(':')[0].rstrip('.')} · {self._model}"
        super().__init__(
            session,
            heading,
            declared,
            self._start,
            self._advice,
            usual=usual | vars(settings) | {"model": self._model},
            filled=filled,
            shown=shown,
            groups=[*filter(None, [session.picked_group])],
        )

    def _start(self, changes: Changes) -> Handle[Any]:
        return self._checked(changes).start()

    def _checked(self, changes: Changes) -> CheckedJob:
        session = self._session
        choices = {name: self._declared[name].default if value is None else value for name, value in changes.items()}
        choices = {name: value for name, value in choices.items() if value != () and value != self._usual[name]}
        lab = session.lab_for_work(self._origin)
        model = choices.pop("model", self._model)
        if model != lab.settings.model:
            lab = lab.using(model=model)
        # A flag that is off counts as not given, so the view's parameters must not turn it on again.
        off: dict[str, Any] = {name: False for name in vars(session.parameters) if choices.get(name) is False}
        return lab.check(self._job, (), choices, session.opened, replace(session.parameters, **off))

    def _advice(self, changes: Changes) -> list[str]:
        _, _, more = (self._job.spec.__doc__ or "").partition("\n\n")
        lines = [" ".join(more.split())]
        if self._job.cost and (expected := (checked := self._checked(changes)).estimate()):
            lines.append(f"It runs with {checked.lab.settings.unusual}. {_cost_of_job(expected)}")
        return lines


def scoring_form(
    session: Session,
    heading: str,
    sets: Sequence[StoredSet],
    lab: Lab,
    score: Callable[[Lab, Sequence[StoredSet]], T],
    keep: Callable[[Lab, Sequence[StoredSet]], str | None],
    shown: Sequence[str],
) -> ChoicesForm[T]:
    """Returns the form that scores sets. It begins with the Lab's settings, and a change is for this run only."""

    def chosen(changes: Changes) -> tuple[Lab, Sequence[StoredSet]]:
        given = {name: value for name, value in changes.items() if name != "sets"}
        return lab.with_settings(changed_settings(lab.settings, given)) if given else lab, changes.get("sets", sets)

    def advise(changes: Changes) -> list[str]:
        changed, own = chosen(changes)
        changed.workspace.check_scorable(own, changed.settings)
        return _cost_of_scoring(changed.runs.estimate(own, keep(changed, own)))

    declared = [*(_SETTINGS[name] for name in shown), _SCORED_SETS]
    declared += [field for field in _SETTINGS.values() if field.name not in shown]
    usual = vars(lab.settings) | {"sets": tuple(sets)}
    return ChoicesForm(
        session,
        f"{heading} · {lab.settings.model}",
        declared,
        lambda changes: score(*chosen(changes)),
        advise,
        usual=usual,
        filled={},
        shown=[*shown, "sets"],
    )


def again_form(session: Session, run: Run, recipe: Recipe) -> ChoicesForm[Run]:
    """Returns a past run's form, filled in as it was."""
    job = recipe.job
    runs = session.lab.runs
    model, *settings = _settings_of(job) if job else _SETTINGS.values()
    own = job.spec.fields().values() if job else [_SCORED_SETS]
    shown = _prominent(job) if job else ["sets", "rule"]

    def advise(changes: Changes) -> list[str]:
        repeat = checked_repeat(session.lab.identified(), run, changes)
        lines = [f"Changed: {labels_of(changes)}." if changes else f"All is as in run {run.id}. Change what you like."]
        if repeat.dropped:
            lines.append(f"That leaves out: {labels_of(repeat.dropped)}.")
        if expected := repeat.estimate():
            lines += [_cost_of_job(expected)] if job else _cost_of_scoring(expected)
        return lines

    return ChoicesForm(
        session,
        f"Run {run.id} again: {run.title}",
        [model, *own, *settings],
        lambda changes: runs.again(run, **changes),
        advise,
        usual=recipe.choices | vars(recipe.settings),
        filled={},
        shown=["model", *shown],
        groups=recipe.groups,
    )


def _settings_of(job: Job[Any]) -> list[Field]:
    return [field for name, field in _SETTINGS.items() if name in job.settings and name not in job.fixed]


def _prominent(job: Job[Any]) -> list[str]:
    """Returns the fields that always get a row at once: the job's first, those that it needs, and those it asks for."""
    fields = enumerate(job.spec.fields().values())
    return [*(field.name for place, field in fields if place < _FIRST_ROWS or field.is_required), *job.asks]


def _cost_of_job(expected: Estimate) -> str:
    return f"It takes {describe_time(expected)}.{describe_memory(expected)}"


def _cost_of_scoring(expected: Estimate) -> list[str]:
    described = describe_estimate(expected)
    lines = [described[:1].upper() + described[1:]]
    if expected.is_long and expected.quick_seconds is not None:
        lines.append(f"{describe_quick(expected)} To use it, type quick as the rule.")
    return lines
