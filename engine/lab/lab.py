"""kattr from Python. It shares its cache, workers and history with the app and the commands."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from kattr.engine.analysis.data import Cell, ViewData
from kattr.engine.analysis.errors import NotScored
from kattr.engine.analysis.parameters import Parameters, model_names
from kattr.engine.experiments import errands
from kattr.engine.experiments.job import Job
from kattr.engine.export.report import Report
from kattr.engine.lab.arguments import checked_parameters, checks_types, is_dense
from kattr.engine.lab.core import LabCore, SetName
from kattr.engine.lab.edits import LabEdits
from kattr.engine.lab.feedback import has_audience
from kattr.engine.lab.groups import LabGroups
from kattr.engine.lab.jobs import CheckedJob, Handle, checked_job, experiment_named, run_job
from kattr.engine.lab.offers import drawable, offer_lines, using_call
from kattr.engine.lab.runs import LabRuns
from kattr.engine.lab.scores import Row, Scores, neurons_of_set, scores_of_rows, scores_of_set, with_every_token
from kattr.engine.lab.sets import LabSets
from kattr.engine.machine.device_names import IN_PROCESS, checked_device
from kattr.engine.paper.reproduction import DEFAULT_FOLDER, Plan
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, AvailableModel, Scope
from kattr.engine.records.options import check_names, fields_of
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Run
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.settings import DEFAULT_MODEL, Settings, checked_model
from kattr.engine.views import VIEWS
from kattr.engine.views.view import View
from kattr.engine.workspace.available_models import available_models
from kattr.engine.workspace.model_names import Pinned, pin_afresh
from kattr.engine.workspace.other_scores import OtherScores, other_scores
from kattr.engine.workspace.reader import Advance
from kattr.engine.workspace.series import expanded, scopes_with_scores, series_report, submit_series
from kattr.engine.workspace.viewing import check_applicable, neuron_list, view_report
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from kattr.prompts.names import labels_for


@checks_types
class Lab(LabCore):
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
        super().__init__(Workspace(workspace), settings, device, shows_progress, held)
        self._rule = rule  # which the settings drop while the method has none
        self.identified()  # a model that cannot be scored is refused at once

    def using(self, *, model: Any = None, tokenizer: Any = None, device: str | None = None, **settings: Any) -> "Lab":
        """Another Lab on the same workspace, which differs in just these choices."""
        check_names(settings, fields_of(Settings), "setting")
        if tokenizer is not None and model is None:
            raise KattrError("Give the model too, with its new tokenizer.")
        held = self.held
        if model is not None:
            settings["model"], given = _name_or_held(model, tokenizer)
            held = held if settings["model"].startswith(EDIT_PREFIX) else given
        if settings.get("chat") is False:
            settings = {"system": "", "opening": ""} | settings
        settings.setdefault("rule", self.settings.rule if METHODS[self.settings.method].has_rule else self._rule)
        other = self.with_settings(replace(self.settings, **settings), checked_device(device or self.device))
        vars(other).update(held=held, _rule=settings["rule"])
        return other

    @property
    def sets(self) -> LabSets:
        return LabSets(self)

    @property
    def runs(self) -> LabRuns:
        return LabRuns(self)

    @property
    def edits(self) -> LabEdits:
        return LabEdits(self)

    @property
    def groups(self) -> LabGroups:
        return LabGroups(self)

    def predict(self, prompt: str, target: Cell = "", foil: Cell = "") -> Trial:
        """What the model predicts at the prompt's [MASK], without scoring."""
        return run_job(self, errands.PREDICT, prompt, target=target, foil=foil)

    def score(
        self,
        prompt: str,
        target: Cell,
        foil: Cell = "",
        *,
        aliases: Iterable[Cell] = (),
        foils: Iterable[Cell] = (),
        twin: Cell = "",
        subject: Cell = "",
        by_token: bool = False,
    ) -> Scores:
        """Scores `target` as the answer at the prompt's [MASK]. With `by_token`, tokens' scores are not summed."""
        lab = self.identified()
        if by_token and not lab.settings.by_token:
            raise KattrError("Only the answer is scored, so there is no axis of tokens. Use lab.using(at='all').")
        row = {"prompt": prompt, "target": target, "foil": foil, "twin": twin, "subject": subject}
        [scores] = scores_of_rows(lab, [{**row, "aliases": aliases, "foils": foils}], strict=True)
        assert scores
        return with_every_token(lab, scores) if by_token else scores

    @overload
    def score_many(self, pairs: Iterable[Row], *, strict: Literal[True] = True) -> list[Scores]: ...

    @overload
    def score_many(self, pairs: Iterable[Row], *, strict: bool) -> list[Scores | None]: ...

    def score_many(self, pairs: Iterable[Row], *, strict: bool = True) -> Sequence[Scores | None]:
        """Scores (prompt, target) pairs in batches. Unless `strict`, one that cannot be scored gives None."""
        return scores_of_rows(self.identified(), pairs, strict)

    def score_set(self, name: SetName) -> list[Scores]:
        """Scores a set. The results are in its order, without the prompts that the model cannot score."""
        return scores_of_set(self.identified(), self.sets.get(name))

    def neurons(self, name: SetName, t: float = 0.3, p: float = 0.5) -> np.ndarray:
        """A set's neurons as rows of (layer, index), strongest first. Scores the set if need be."""
        return neurons_of_set(self.identified(), self.sets.get(name), Parameters(t=t, p=p))

    def run(self, *sets: SetName, keep: str | None = None, wait: bool = True) -> Run:
        """Scores sets. `keep` is "all" or "top"."""
        lab = self.identified()
        run = lab.workspace.submit(lab.workspace.sets_named(sets), lab.settings, lab.device_for(), is_dense(keep))
        return lab.runs.wait(run) if wait or run.device == IN_PROCESS else run

    def run_models(self, *sets: SetName, models: Any, keep: str | None = None, wait: bool = True) -> list[Run]:
        """Scores sets with each model in turn. A trainer's folder gives its checkpoints. A bad model fails alone."""
        named = self.workspace.sets_named(sets)
        runs = submit_series(self.workspace, named, model_names(models), self.settings, self.device, is_dense(keep))
        return [self.runs.wait_or_warn(run) for run in runs] if wait else runs

    def models(self) -> list[AvailableModel]:
        """Returns the models used lately or downloaded, each with its `name`, `size`, `fits` and `gpus`."""
        return available_models(self.store, self.device, self.settings.precision)

    def pin(self, name: str | None = None) -> Pinned:
        """Has a name on the hub, by default this Lab's, mean its newest commit from now on."""
        return pin_afresh(self.store, checked_model(name or self.settings.model))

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
        suited = self.with_settings(view.settings_for(self.settings))
        scope = suited.scope(past)
        shown = self.sets.for_view(view, sets, scope, past)
        draw = partial(suited.draw, view, shown, scope, chosen)
        try:
            return self.worded(draw, words)
        except NotScored as error:
            keep = ", keep='all'" if error.too_sparse else ""
            lab = "lab" if view.settings_for(self.settings) == self.settings else "lab.using(at='all')"
            call = f"{'run_models' if chosen.models else 'run'}({', '.join(map(repr, error.names))}{keep}"
            models = f", models={[*chosen.models]!r}" if chosen.models else ""
            # A past run is drawn under its own settings, whatever the Lab's are.
            found = [] if past else drawable(view, suited.other_scores(*shown), suited.settings, chosen)
            own = self.identified().settings
            offered = offer_lines([(each, using_call(each.settings, own, self._rule)) for each in found])
            raise KattrError("\n".join([f"{error} To score: {lab}.{call}{models})", *offered])) from None

    def submit(self, job: str | Job[Any], /, *arguments: Any, **choices: Any) -> Handle[Any]:
        """Queues a job, named by its command. The arguments and choices are that command's."""
        handle = self.check(job, arguments, choices).start()
        if handle.run.device == IN_PROCESS:  # no worker would take it
            handle.lab.wait(handle.run)
        return handle

    def check(
        self,
        job: str | Job[Any],
        arguments: Sequence[Any],
        choices: Mapping[str, Any],
        sets_of: Run | None = None,
        parameters: Parameters | None = None,
    ) -> CheckedJob:
        """Checks a job's choices without starting it. The result can give an estimate, and can `start`."""
        known = job if isinstance(job, Job) else experiment_named(job)
        return checked_job(self, known, arguments, choices, sets_of, parameters)

    def intervene(self, *sets: SetName, **choices: Any) -> Report:
        """Suppresses, amplifies or scales each fact's neurons, or the given ones, beside three controls."""
        return self.submit("intervene", *sets, **choices).wait()

    def faithfulness(self, *sets: SetName, **choices: Any) -> Report:
        """Removes more and more of each prompt's top neurons."""
        return self.submit("intervene --curve", *sets, **choices).wait()

    def trace(self, *sets: SetName, **choices: Any) -> Report:
        """Puts a site's clean value at each layer and token into the baseline's run."""
        return self.submit("trace", *sets, **choices).wait()

    def circuit(self, *sets: SetName, **choices: Any) -> Report:
        """Finds the neurons that carry the margin of some pairs, and judges them on `test` or on the other half."""
        return self.submit("circuit", *sets, **choices).wait()

    def graph(self, *sets: SetName, **choices: Any) -> Report:
        """Finds the edges between heads, blocks and neurons that carry some pairs, and judges them on others."""
        return self.submit("graph", *sets, **choices).wait()

    def compare(self, *sets: SetName, **choices: Any) -> Report:
        """Scores a sample by every method."""
        return self.submit("compare", *sets, **choices).wait()

    def inspect(self, neuron: Sequence[int] | str, *sets: SetName, **choices: Any) -> Report:
        """A neuron's scores, activations, words and facts."""
        return self.submit("inspect", neuron, *sets, **choices).wait()

    def activations(self, text: str, neurons: Iterable[Any] | str, **choices: Any) -> Report:
        """A neuron's value on each token, or the mean of several."""
        return self.submit("activations", text, neurons=neurons, **choices).wait()

    def scan(self, *sources: SetName | os.PathLike[str], **choices: Any) -> Report:
        """Reads files or sets, or else the workspace's own prompts, for every neuron's examples and rates."""
        return self.submit("scan", *sources, **choices).wait()

    def select(self, criterion: str = "contrast", **choices: Any) -> Report:
        """Each group's neurons in a scan, by "contrast" or "lape", and what zeroing them costs on the `test` texts."""
        return self.submit("select", criterion=criterion, **choices).wait()

    def evaluate(self, *sets: SetName | os.PathLike[str], **choices: Any) -> Report:
        """Judges the model's replies: unchanged, with the `neurons` changed, and with random ones changed alike."""
        return self.submit("evaluate", *sets, **choices).wait()

    def generate(self, prompt: str, neurons: Iterable[Any] | str | None = None, **choices: Any) -> Report:
        """A continuation before and after the neurons get a `scale` or a `value`, or go `toward` a scan's group."""
        return self.submit("generate", prompt, neurons=neurons, **choices).wait()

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
        runs = self.identified().runs
        names = (languages,) if isinstance(languages, str) else tuple(languages)
        plan = Plan(Path(folder).expanduser(), quick, agreement, pairs, names, facts)
        finished = runs.wait(runs.start_reproduction(plan))
        return [each.record() for each in runs.end_reproduction(plan, finished).verdicts]

    def __repr__(self) -> str:
        choices = {name: value for name, value in vars(self.settings).items() if value}
        if not self.settings.by_token:
            del choices["at"], choices["baseline"]
        if self.held and not self.settings.model.startswith(EDIT_PREFIX):
            choices = choices | {"model": type(self.held[0]).__name__}
        return f"Lab({', '.join(f'{name}={value!r}' for name, value in choices.items())})"

    def draw(
        self,
        view: View,
        sets: Sequence[StoredSet],
        scope: Scope | None,
        parameters: Parameters,
        on_reading: Advance | None = None,
    ) -> Report:
        settings = Settings.from_text("", scope.settings) if scope else self.settings
        check_applicable(view, settings, parameters)
        if view.across_models:
            return series_report(self.workspace, view, sets, settings, parameters)
        return view_report(self.workspace, view, sets, scope, parameters, on_reading)

    def worded(self, draw: Callable[[], Report], insist: bool) -> Report:
        """Calls `draw`. If its report lacks neurons' words that the model can give, gets those and draws again."""
        report = draw()
        if reading := self.read_words(report, insist):
            reading.wait()
            return draw()
        return report

    def read_words(self, report: Report, insist: bool) -> Handle[int] | None:
        """Asks for the words that a report lacks. Unless told to `insist`, it asks only if that loads no model."""
        wanted, scope = report.data.words_wanted, report.scope
        if not (wanted and scope):
            return None
        lab = self.identified()
        is_held = lab.live is not None and scope.model.name == lab.settings.model
        device = lab.device if insist or is_held else self.workspace.device_holding(scope.model.name)
        if device is None:
            return None
        lab = lab.with_settings(Settings.from_text(scope.model.name, scope.settings), device)
        return lab.submit(errands.WORDS, wanted, scope.model.identity)

    def other_scores(self, *sets: SetName) -> list[OtherScores]:
        """The other settings and models under which these sets have more scores, each with its `settings`."""
        return other_scores(self.workspace, self.workspace.sets_named(sets), self.identified().settings)

    def model_labels(self, names: Sequence[str]) -> list[str]:
        return labels_for(expanded(names))

    def models_with_scores(self, sets: Sequence[StoredSet]) -> list[str]:
        return [*scopes_with_scores(self.workspace, sets, self.settings)]

    def neuron_list(self, stored: StoredSet, scope: Scope | None, parameters: Parameters) -> ViewData:
        return neuron_list(self.workspace, stored, scope, parameters)


def _name_or_held(model: Any, tokenizer: Any) -> tuple[str, tuple[Any, Any] | None]:
    """A held model gets its full name anew for each call."""
    if not isinstance(model, str | os.PathLike):
        return LIVE_PREFIX, (model, tokenizer)
    if tokenizer is not None:
        raise KattrError("A tokenizer goes with a model in memory. One that is named brings its own.")
    return os.fspath(model), None
