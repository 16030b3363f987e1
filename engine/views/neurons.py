"""A set's neurons as a list to inspect and pick from, and how stable they are across paraphrases."""

from collections.abc import Sequence
from dataclasses import replace

from kattr.engine.analysis.data import Panel, Table, ViewData
from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import selection_caption
from kattr.engine.views import stability
from kattr.engine.views.layers import EXAMPLES, where_neurons_sit
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_LISTS = 3


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    lists = [_list(each, parameters, place) for place, each in enumerate(sets[:_LISTS], 1)]
    panels: tuple[Panel, ...] = (lists[0], *stability.panels(sets, parameters), *lists[1:])
    headline = (where_neurons_sit(sets[0], parameters), stability.sentence(sets[0], parameters))
    return ViewData(panels, lists[0], selection_caption(sets, parameters), headline=headline)


def _list(scored: ScoredSet, parameters: Parameters, place: int) -> Table:
    table = neuron_table(scored, parameters)
    reading = (
        f"{counted(len(table), 'neuron')}, each with the highest threshold that still selects it, "
        f"and how many of the {len(scored.prompts):,} prompts select it."
    )
    return replace(table, key=f"neurons{place}", title=f"Neurons of {scored.name}", reading=reading, charted="level")


VIEW = View(
    "neurons",
    "Which neurons, and how stable are they?",
    compute,
    EXAMPLES,
    uses=("t", "p", "absolute"),
    tab="",
    about="Lists the neurons of the first three marked sets. Stability is how far two wordings of one fact select the "
    "same neurons: 1 if all, 0 if none.",
)
