"""Several models side by side: what they know, where, and for one model's versions, in which neurons."""

from collections.abc import Sequence
from dataclasses import replace

from kattr.engine.analysis.data import Panel, ViewData
from kattr.engine.analysis.errors import NothingToShow, NotScored
from kattr.engine.analysis.headlines import with_missing_noted
from kattr.engine.analysis.model_comparison import ModelComparison, ModelScores
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.wording import listed
from kattr.engine.views import layers
from kattr.engine.views.models.headline import headline_of
from kattr.engine.views.models.panels import ModelPanels
from kattr.engine.views.models.profiles import NamedSets, profile_chart
from kattr.engine.views.view import View, on_knowing_in_a_chat
from kattr.prompts.display import counted


def compare(models: Sequence[ModelScores], parameters: Parameters) -> ViewData:
    if not models[0].sets:
        raise NothingToShow("The models view needs a set.")
    models = [replace(each, sets=tuple(s.exact_at(parameters) for s in each.sets)) for each in models]
    every_set = [scored for each in models for scored in each.sets]
    lacking = [each for each in every_set if len(each.prompts) < each.size]
    measured = [each for each in models if any(scored.prompts for scored in each.sets)]
    if not measured:
        if lacking:
            raise NotScored([*{each.name: each for each in lacking}.values()])
        raise NothingToShow("No prompts.")
    key = ("models", *measured, parameters.known_only)
    comparison = measured[0].sets[0].derived(key, lambda: ModelComparison(measured, parameters.known_only))
    shown = ModelPanels(comparison, parameters)
    profiled = [NamedSets(each.label, "", each.sets) for each in comparison.models]
    panels: list[Panel] = [shown.probability(), shown.accuracy(), profile_chart(profiled, "max", parameters)]
    if comparison.related:
        panels[1:1] = [shown.overlap()]
        panels += [shown.turnover(), shown.changes()]
    rows = shown.rows()
    counts = [counted(len(measured), "model"), counted(int(comparison.prompts.sum()), "prompt")]
    data = ViewData(
        (*panels, rows),
        rows,
        f"n = {' · '.join(counts)} · {counted(len(comparison.prompts), 'fact')}",
        (*_notes(models, measured, comparison), *comparison.notes),
        unscored=tuple(dict.fromkeys(each.name for each in lacking)),
        missing=sum(each.size - len(each.prompts) for each in lacking),
        too_sparse=sum(each.too_sparse for each in lacking),
        headline=headline_of(comparison, rows, parameters),
    )
    return with_missing_noted(data)


def _notes(models: Sequence[ModelScores], measured: Sequence[ModelScores], comparison: ModelComparison) -> list[str]:
    notes = on_knowing_in_a_chat([own for each in measured for own in each.sets])
    if absent := [each.label for each in models if each not in measured]:
        notes.append(f"Left out, with no scores: {listed(absent)}.")
    apart = [each.label for place, each in enumerate(measured) if place not in comparison.related]
    if len(measured) == 1:
        notes.append("Only one model has scores for these sets.")
    elif not comparison.related:
        notes.append("These models are not known to be versions of one, so their neurons are not compared.")
    elif apart:
        notes.append(f"Not known to be versions of the others, and so without overlap: {listed(apart)}.")
    return notes


VIEW = View(
    "models",
    "How does the knowledge differ from model to model?",
    None,
    layers.EXAMPLES,
    ("t", "p", "absolute", "measure", "models"),
    across_models=compare,
    tab="Compare",
    about="Sets models side by side on the prompts that all have scored. For checkpoints, fine-tunes and edits of one "
    "model, it also follows each fact's neurons to the last.",
)
