"""Draws a view from a workspace's stored scores."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kattr.engine.analysis.data import ViewData
from kattr.engine.analysis.errors import NotApplicable, NotCompared, NothingToShow, NotScored
from kattr.engine.analysis.headlines import with_missing_noted
from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import listed
from kattr.engine.export.report import Report
from kattr.engine.records.models import Scope
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.views.layers import where_neurons_sit
from kattr.engine.views.overview import with_firing_prompts, with_words
from kattr.engine.views.view import View, show, usable_sets
from kattr.engine.workspace.jobs import report_of
from kattr.engine.workspace.reader import Advance, Reader
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError

# Fewer prompts than this are read in about a second.
_MANY_PROMPTS = 10_000


def view_report(
    workspace: Workspace,
    view: View,
    sets: Sequence[StoredSet],
    scope: Scope | None,
    parameters: Parameters,
    on_reading: Advance | None = None,
) -> Report:
    """Returns a view's report. While large sets are read, `on_reading` is called with the share that is done."""
    if view.experiment:
        data = _latest_findings(workspace, view, sets, scope)
    else:
        scored = _read(workspace.reader, view, sets, scope, parameters, on_reading)
        try:
            data = with_missing_noted(show(view, scored, parameters))
        except NotScored:
            _check_suited(workspace, view, sets)
            raise
        data = replace(data, notes=(*workspace.cautions(scope, sets), *data.notes))
        if scope and (wanted := data.words_wanted):
            if scope.model.may_be_gated:
                wanted = with_firing_prompts(wanted, scored[0])
            data = with_words(data, wanted, workspace.store.words.known(scope.model, scope.settings, wanted))
    used = {name: getattr(parameters, name) for name in (*view.uses, "known_only")}
    return Report(view.name, data, tuple(each.name for each in sets), scope, used)


def check_applicable(view: View, settings: Settings, parameters: Parameters) -> None:
    """Refuses a view that these settings cannot give, before anything is scored for it in vain."""
    if view.needs_both_forms and settings.contrasts:
        raise NotApplicable(
            f"This view needs each form's own scores, and the {settings.objective} has one for both. "
            "Use another objective."
        )
    if view.settings_for(settings) != settings:
        raise NotApplicable("These are scores at the answer alone, and this view needs those at every token.")
    try:
        settings.check_together()
    except KattrError as error:
        raise NotApplicable(str(error)) from None
    if not view.experiment:
        check_divisible(settings, parameters)


def neuron_list(workspace: Workspace, stored: StoredSet, scope: Scope | None, parameters: Parameters) -> ViewData:
    """Returns only the table of a set's neurons, which is quicker than the whole view."""
    whole = workspace.reader.scored_set(stored, scope).exact_at(parameters)
    [scored], notes = usable_sets([whole], parameters, needed=1)
    table = neuron_table(scored, parameters)
    data = ViewData(
        (table,),
        table,
        counted(len(scored.prompts), "prompt"),
        (*workspace.cautions(scope, [stored]), *notes),
        missing=whole.size - len(whole.prompts),
        too_sparse=whole.too_sparse,
        summary={"n": len(scored.prompts), "size": whole.size},
        headline=(where_neurons_sit(scored, parameters),),
    )
    return with_missing_noted(data)


def _check_suited(workspace: Workspace, view: View, sets: Sequence[StoredSet]) -> None:
    """Refuses sets that the view could not use even with scores, so that nobody scores them in vain."""
    if view.needs_both_forms and not workspace.has_any(sets, "foil"):
        raise NothingToShow("This view needs prompts with a foil, the wrong form of the answer, and no further form.")
    if view.needs_languages and len(set().union(*map(workspace.store.sets.some_languages, sets))) < 2:
        raise NothingToShow("This view needs a fact in two languages or more.")


def _read(
    reader: Reader,
    view: View,
    sets: Sequence[StoredSet],
    scope: Scope | None,
    parameters: Parameters,
    on_reading: Advance | None,
) -> list[ScoredSet]:
    total = sum(each.size for each in sets)
    if scope is None or total < _MANY_PROMPTS:
        return [reader.scored_set(each, scope) for each in sets]

    def advance(earlier: int, size: int, share: float) -> None:
        if on_reading:
            on_reading((earlier + share * size) / total)

    found = []
    earlier = 0
    for stored in sets:
        watched = partial(advance, earlier, stored.size)
        found.append(reader.scored_set(stored, scope, watched, None if view.needs_prompts else parameters))
        earlier += stored.size
    return found


def _latest_findings(workspace: Workspace, view: View, sets: Sequence[StoredSet], scope: Scope | None) -> ViewData:
    if not sets:
        raise NothingToShow(f"The {view.name} view needs a set.")
    run = scope and workspace.store.findings.latest(view.experiment, scope, [each.list_id for each in sets])
    if not run:
        raise NotCompared(f"The methods have not been compared on {listed(each.name for each in sets)}.")
    return report_of(workspace, run).data


def check_divisible(settings: Settings, parameters: Parameters) -> None:
    if parameters.per_probability and settings.objective != "probability":
        raise KattrError("Scores are divided by p only under the probability objective.")
