"""kattr from Python. It shares its cache, workers and history with the app and the commands."""

import copy
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.parameters import Parameters, model_names
from kattr.engine.experiments.circuit.spec import Circuit
from kattr.engine.experiments.comparison.spec import Comparison
from kattr.engine.experiments.faithfulness.spec import Faithfulness
from kattr.engine.experiments.inspection.spec import Inspection
from kattr.engine.experiments.intervention.spec import AMPLIFY, SUPPRESS, Intervention
from kattr.engine.experiments.on_text.activations import Activations
from kattr.engine.experiments.on_text.generation.spec import Generation
from kattr.engine.experiments.on_text.scan import Scan
from kattr.engine.experiments.on_text.selection.spec import ActivationSelection
from kattr.engine.experiments.tracing.spec import Tracing
from kattr.engine.export.report import Report
from kattr.engine.lab.arguments import check_names, checked_parameters, is_dense
from kattr.engine.lab.desk import Desk, SetName
from kattr.engine.lab.edits import LabEdits
from kattr.engine.lab.feedback import has_audience
from kattr.engine.lab.groups import LabGroups
from kattr.engine.lab.runs import LabRuns
from kattr.engine.lab.scores import Row, Scores, neurons_of_set, scores_of_rows, scores_of_set, with_every_token
from kattr.engine.lab.sets import LabSets
from kattr.engine.lab.texts import Source, files_and_sets
from kattr.engine.lab.upkeep import Upkeep
from kattr.engine.machine.device_names import IN_PROCESS, checked_device
from kattr.engine.paper.reproduction import DEFAULT_FOLDER, Plan
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, ModelAtHand, Scope
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Neuron
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings, checked_model
from kattr.engine.views import VIEWS
from kattr.engine.views.view import View
from kattr.engine.workspace.at_hand import models_at_hand
from kattr.engine.workspace.errands import end_trial, start_trial
from kattr.engine.workspace.model_names import Pinned, pin_afresh
from kattr.engine.workspace.reader import Advance
from kattr.engine.workspace.series import expanded, scopes_with_scores, series_report, submit_series
from kattr.engine.workspace.viewing import check_applicable, neuron_list, view_report
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.names import labels_for


class Lab:
    """One workspace, with one model and one choice of settings. Bad input raises KattrError."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        model: Any = DEFAULT_MODEL,
        rule: str = "auto",
        objective: str = "probability",
        device: str = "auto",
        method: str = "ig",
        precision: str = "float32",
        tokenizer: Any = None,
        progress: bool | None = None,
        at: str = "answer",
        baseline: str = "zero",
        chat: bool = False,
        system: str = "",
        opening: str = "",
    ) -> None:
        """`model` is a name, a folder, or a transformers model with its `tokenizer`."""
        name, held = _name_or_held(model, tokenizer)
        settings = Settings(name, rule, objective, method, precision, at, baseline, chat, system, opening)
        device = checked_device(device)
        shows_progress = has_audience() if progress is None else progress
        self._desk = Desk(Workspace(workspace), settings, device, shows_progress, held)
        self._desk.now()  # a model that cannot be scored is refused at once

    def using(self, *, model: Any = None, tokenizer: Any = None, device: str | None = None, **settings: Any) -> "Lab":
        """Another Lab on the same workspace, which differs in just these choices."""
        desk = self._desk
        check_names(settings, Settings, "setting")
        if tokenizer is not None and model is None:
            raise KattrError("Give the model too, with its new tokenizer.")
        if model is not None:
            settings["model"], held = _name_or_held(model, tokenizer)
            is_edit = settings["model"].startswith(EDIT_PREFIX)
            desk = replace(desk, held=desk.held if is_edit else held)
        if settings.get("chat") is False:
            settings = {"system": "", "opening": ""} | settings
        chosen = replace(desk.settings, **settings)
        return self._on(replace(desk, settings=chosen, device=checked_device(device or desk.device)))

    @property
    def sets(self) -> LabSets:
        return LabSets(self._desk)

    @property
    def runs(self) -> LabRuns:
        return LabRuns(self._desk)

    @property
    def edits(self) -> LabEdits:
        return LabEdits(self._desk)

    @property
    def groups(self) -> LabGroups:
        return LabGroups(self._desk)

    def predict(self, prompt: str, target: str = "", foil: str = "") -> Trial:
        """What the model predicts at the prompt's [MASK], without scoring."""
        desk = self._desk.now()
        run = start_trial(desk.workspace, prompt, target, foil, desk.settings, desk.place)
        return end_trial(desk.workspace, desk.wait(run))

    def score(
        self, prompt: str, target: str, foil: str = "", *, twin: str = "", subject: str = "", by_token: bool = False
    ) -> Scores:
        """Scores `target` as the answer at the prompt's [MASK]. With `by_token`, tokens' scores are not summed."""
        desk = self._desk.now()
        if by_token and not desk.settings.by_token:
            raise KattrError("Only the answer is scored, so there is no axis of tokens. Use lab.using(at='all').")
        row = {"prompt": prompt, "target": target, "foil": foil, "twin": twin, "subject": subject}
        [scores] = scores_of_rows(desk, [row], strict=True)
        assert scores
        return with_every_token(desk, scores) if by_token else scores

    @overload
    def score_many(self, pairs: Iterable[Row], *, strict: Literal[True] = True) -> list[Scores]: ...

    @overload
    def score_many(self, pairs: Iterable[Row], *, strict: bool) -> list[Scores | None]: ...

    def score_many(self, pairs: Iterable[Row], *, strict: bool = True) -> Sequence[Scores | None]:
        """Scores (prompt, target) pairs in batches. Unless `strict`, one that cannot be scored gives None."""
        return scores_of_rows(self._desk.now(), pairs, strict)

    def score_set(self, name: SetName) -> list[Scores]:
        """In the set's order, without the prompts that the model cannot score."""
        return scores_of_set(self._desk.now(), self.sets.get(name))

    def neurons(self, name: SetName, t: float = 0.3, p: float = 0.5) -> np.ndarray:
        """A set's neurons as rows of (layer, index), strongest first. Scores the set if need be."""
        return neurons_of_set(self._desk.now(), self.sets.get(name), Parameters(t=t, p=p))

    def run(self, *sets: SetName, keep: str | None = None, wait: bool = True) -> Run:
        """Scores sets. `keep` is "all" or "top"."""
        desk = self._desk.now()
        run = desk.workspace.submit(desk.workspace.sets_named(sets), desk.settings, desk.place, is_dense(keep))
        return LabRuns(desk).wait(run) if wait or run.device == IN_PROCESS else run

    def run_models(self, *sets: SetName, models: Any, keep: str | None = None, wait: bool = True) -> list[Run]:
        """Scores sets with each model in turn. A trainer's folder gives its checkpoints. A bad model fails alone."""
        desk = self._desk
        named = desk.workspace.sets_named(sets)
        runs = submit_series(desk.workspace, named, model_names(models), desk.settings, desk.device, is_dense(keep))
        return [LabRuns(desk).wait_or_warn(run) for run in runs] if wait else runs

    def models(self) -> list[ModelAtHand]:
        """Those used lately or downloaded, each with its `name`, `size` and whether it `fits`."""
        return models_at_hand(self._desk.store, self._desk.device, self._desk.settings.precision)

    def pin(self, name: str | None = None) -> Pinned:
        """Has a name on the hub, by default this Lab's, mean its newest commit from now on."""
        return pin_afresh(self._desk.store, checked_model(name or self._desk.settings.model))

    def view(
        self, name: str, *sets: SetName, run: int | Run | None = None, words: bool = False, **parameters: Any
    ) -> Report:
        """Draws stored scores. With no sets, it takes the view's built-in examples, or those of the `run`.

        The Overview asks the model for its neurons' words if it is loaded, and with `words` loads it for that.
        """
        if name not in VIEWS:
            raise KattrError(f"There is no view named '{name}'. Use one of {', '.join(VIEWS)}.")
        view = VIEWS[name]
        chosen = checked_parameters(parameters)
        if chosen.models and not view.across_models:
            raise KattrError("Only the models view takes several models.")
        past = None if run is None else self.runs.get(run)
        suited = self.with_settings(view.settings_for(self._desk.settings), self._desk.device)
        scope = suited.scope(past)
        draw = partial(suited.draw, view, self.sets.for_view(view, sets, scope, past), scope, chosen)
        try:
            return self.worded(draw, words)
        except NotScored as error:
            keep = ", keep='all'" if error.too_sparse else ""
            lab = "lab" if view.settings_for(self._desk.settings) == self._desk.settings else "lab.using(at='all')"
            call = f"{'run_models' if chosen.models else 'run'}({', '.join(map(repr, error.names))}{keep}"
            models = f", models={[*chosen.models]!r}" if chosen.models else ""
            raise KattrError(f"{error} To score: {lab}.{call}{models})") from None

    def intervene(
        self,
        *sets: SetName,
        amplify: bool = False,
        neurons: Iterable[Any] | str | None = None,
        unrelated: SetName | None = None,
        scale: float | None = None,
        at: str | None = None,
        source: SetName | None = None,
        **choices: Any,
    ) -> Report:
        """Suppresses, amplifies or scales each fact's neurons, or the given ones, beside three controls.

        With `source`, a fact's neurons are those that it has in that set.
        """
        if amplify and scale is not None:
            raise KattrError("Give amplify or scale, not both.")
        picked = () if neurons is None else self._some(neurons)
        factor = (AMPLIFY if amplify else SUPPRESS) if scale is None else scale
        lab = self if at is None else self.using(at=at)
        return lab.runs.carry_out(
            Intervention.of(factor=factor, neurons=picked, **choices), sets, unrelated, source=source
        )

    def trace(self, *sets: SetName, site: str = "mlp", **choices: Any) -> Report:
        """Puts the site's clean value at each layer and token into the baseline's run."""
        return self.runs.carry_out(Tracing.of(site=site, **choices), sets)

    def circuit(self, *sets: SetName, test: SetName | None = None, **choices: Any) -> Report:
        """Finds the neurons that carry the margin of some pairs, and judges them on `test` or on the other half."""
        return self.runs.carry_out(Circuit.of(**choices), sets, test=test)

    def faithfulness(self, *sets: SetName, **choices: Any) -> Report:
        """Removes more and more of each prompt's top neurons."""
        return self.runs.carry_out(Faithfulness.of(**choices), sets)

    def compare(self, *sets: SetName, **choices: Any) -> Report:
        """Scores a sample by every method."""
        return self.runs.carry_out(Comparison.of(**choices), sets)

    def inspect(self, neuron: Sequence[int] | str, *sets: SetName, **choices: Any) -> Report:
        """A neuron's scores, activations, words and facts."""
        return self.runs.carry_out(Inspection.of(neurons=(self.groups.one([neuron]),), **choices), sets)

    def activations(self, text: str, neurons: Iterable[Any] | str) -> Report:
        """A neuron's value on each token, or the mean of several."""
        return self.runs.carry_out(Activations.of(text=text, neurons=self._some(neurons)), ())

    def scan(self, *sources: Source, by: str = "") -> Report:
        """Reads files or sets, or else the workspace's own prompts, for every neuron's examples and rates."""
        files, sets = files_and_sets(sources)
        return self.runs.carry_out(Scan.of(files=files, by=by), sets)

    def select(self, criterion: str = "contrast", *, test: Source | Iterable[Source] = (), **choices: Any) -> Report:
        """Each group's neurons in a scan, by "contrast" or "lape", and what zeroing them costs on the `test` texts."""
        files, sets = files_and_sets(test)
        return self.runs.carry_out(ActivationSelection.of(criterion=criterion, files=files, **choices), sets)

    def generate(
        self,
        prompt: str,
        neurons: Iterable[Any] | str,
        *,
        scale: float | Iterable[float] | None = None,
        value: float | Iterable[float] | None = None,
        test: Source | Iterable[Source] = (),
        **choices: Any,
    ) -> Report:
        """A continuation before and after the neurons are scaled, or fixed at a value. Several doses make a sweep."""
        given = scale if value is None else value
        if given is None or (scale is not None and value is not None):
            raise KattrError("Give a scale or a value, but not both.")
        doses = np.ravel([*given] if isinstance(given, Iterable) else given).tolist()
        files, sets = files_and_sets(test)
        steering = {"neurons": self._some(neurons), "doses": doses, "fixed": value is not None}
        return self.runs.carry_out(Generation.of(prompt=prompt, files=files, **steering, **choices), sets)

    def reproduce(
        self,
        folder: str | os.PathLike[str] = DEFAULT_FOLDER,
        *,
        quick: bool = False,
        agreement: str | None = None,
        pairs: int | None = None,
        languages: str | Sequence[str] = (),
        facts: int | None = None,
    ) -> list[dict[str, object]]:
        """Tests the paper's claims and writes the report. Gives a row for each claim."""
        runs = LabRuns(self._desk.now())
        names = (languages,) if isinstance(languages, str) else tuple(languages)
        plan = Plan(Path(folder).expanduser(), quick, agreement, pairs, names, facts)
        finished = runs.wait(runs.start_reproduction(plan))
        return [each.record() for each in runs.end_reproduction(plan, finished).verdicts]

    def __repr__(self) -> str:
        choices = {name: value for name, value in vars(self._desk.settings).items() if value}
        if not self._desk.settings.by_token:
            del choices["at"], choices["baseline"]
        if self._desk.held and not self._desk.settings.model.startswith(EDIT_PREFIX):
            choices = choices | {"model": type(self._desk.held[0]).__name__}
        return f"Lab({', '.join(f'{name}={value!r}' for name, value in choices.items())})"

    # The rest is for the app and the commands, and may change.

    @property
    def upkeep(self) -> Upkeep:
        return Upkeep(self._desk.workspace)

    @property
    def settings(self) -> Settings:
        return self._desk.settings

    def with_settings(self, settings: Settings, device: str) -> "Lab":
        return self._on(replace(self._desk, settings=settings, device=device))

    def scope(self, past: Run | None = None) -> Scope | None:
        """Where today's results are, or a past run's."""
        return self._desk.workspace.scope_of(past) if past else self._desk.now().scope

    def draw(
        self,
        view: View,
        sets: Sequence[StoredSet],
        scope: Scope | None,
        parameters: Parameters,
        on_reading: Advance | None = None,
    ) -> Report:
        settings = Settings.from_text("", scope.settings) if scope else self._desk.settings
        check_applicable(view, settings, parameters)
        if view.across_models:
            return series_report(self._desk.workspace, view, sets, settings, parameters)
        return view_report(self._desk.workspace, view, sets, scope, parameters, on_reading)

    def worded(self, draw: Callable[[], Report], insist: bool) -> Report:
        """What `draw` gives, once the model has told the words that it lacks, if it is to be asked."""
        report = draw()
        if not report.data.words_wanted:
            return report
        desk = self._desk.now()
        runs = LabRuns(desk)
        if errand := runs.start_words(report, insist):
            runs.end_words(desk.wait(errand), report)
            return draw()
        return report

    def model_labels(self, names: Sequence[str]) -> list[str]:
        return labels_for(expanded(names))

    def models_with_scores(self, sets: Sequence[StoredSet]) -> list[str]:
        return [*scopes_with_scores(self._desk.workspace, sets, self.settings)]

    def neuron_list(self, stored: StoredSet, scope: Scope | None, parameters: Parameters) -> ViewData:
        return neuron_list(self._desk.workspace, stored, scope, parameters)

    def _some(self, neurons: Iterable[Any] | str) -> tuple[Neuron, ...]:
        is_one_pair = isinstance(neurons, tuple) and len(neurons) == 2 and isinstance(neurons[0], Integral)
        found = self.groups.resolved([neurons] if is_one_pair else neurons)
        if not found:
            raise KattrError("No neurons were given.")
        return found

    def _on(self, desk: Desk) -> "Lab":
        other = copy.copy(self)
        vars(other).update(_desk=desk)
        return other


def _name_or_held(model: Any, tokenizer: Any) -> tuple[str, tuple[Any, Any] | None]:
    """A held model gets its full name anew for each call."""
    if not isinstance(model, str | os.PathLike):
        return LIVE_PREFIX, (model, tokenizer)
    if tokenizer is not None:
        raise KattrError("A tokenizer goes with a model in memory. One that is named brings its own.")
    return os.fspath(model), None
