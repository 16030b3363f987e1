"""Where in a prompt, and at what depth, the neurons matter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table, TokenMap, TokenText, TokenTexts, ViewData
from kattr.engine.analysis.headlines import how_sure
from kattr.engine.analysis.intervals import is_doubtful, mean_interval
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.pooling import Pooling, pooling_of
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.wording import DOUBTFUL, cell_name, next_strongest_cell, number, score_label
from kattr.engine.records.token_scores import TOP_IN_CELL, TokenScores
from kattr.engine.records.tokens import token_texts
from kattr.engine.views import layers
from kattr.engine.views.view import View
from kattr.prompts.display import counted

_MOST_PROMPTS = 5000
_TEXTS_SHOWN = 200
_NEURONS_LISTED = 200
_FORMATS = {
    "label": ColumnFormat("token"),
    "score": ColumnFormat("score", "bar"),
    "prompts": ColumnFormat("kept by"),
}


def compute(sets: Sequence[ScoredSet], parameters: Parameters) -> ViewData:
    scored = sets[0]
    assert scored.token_scores
    spread = np.unique(np.linspace(0, len(scored.prompts) - 1, _MOST_PROMPTS).round().astype(int))
    summaries = [scored.prompts[place].target for place in spread]
    found = [scored.token_scores(each) for each in summaries]
    if parameters.per_probability:
        found = [_divided(own, each.probability) for own, each in zip(found, summaries, strict=True)]
    pooling = pooling_of([each.layout for each in found], parameters.pool)
    by_prompt = np.array([pooling.summed(place, found[place].cells) for place in pooling.slots])
    cells = by_prompt.mean(0)
    doubtful = is_doubtful(by_prompt, np.ones(len(by_prompt)))
    texts = tuple(_text(found[place]) for place in list(pooling.slots)[:_TEXTS_SHOWN])
    by_cell, strongest = _neurons(found, pooling, scored.space.width)

    title = f"{score_label(parameters).capitalize()} by layer and {'token' if pooling.by == 'position' else 'role'}"
    reading = next_strongest_cell(pooling.labels, cells, doubtful)
    grid = TokenMap("map", title, "score", pooling.labels, cells, reading, texts[0], by_cell, doubtful=doubtful)
    prompts = TokenTexts("prompts", "Prompts", "score", texts, "A token's score is the sum over all layers.")
    notes = pooling.notes
    if len(found) < len(scored.prompts):
        notes += (f"Shows {len(found):,} of {len(scored.prompts):,} prompts, evenly spread.",)
    caption = f"n = {counted(len(pooling.slots), 'prompt')} · by {pooling.by}"
    summary = {"pooled_by": pooling.by}
    headline = _headline(grid, by_prompt, score_label(parameters))
    return ViewData((grid, prompts, strongest), grid.table(), caption, notes, summary=summary, headline=headline)


def _headline(grid: TokenMap, by_prompt: np.ndarray, label: str) -> tuple[str, ...]:
    """`by_prompt` is [prompts, layers, slots]."""
    sample = counted(len(by_prompt), "prompt")
    if not grid.values.any():
        return (f"The scores sum to 0 in every layer at every token ({sample}).",)
    layer, position = grid.strongest
    found = mean_interval(by_prompt[:, layer, position, None])
    value = grid.values[layer, position]
    answer = (
        f"The neurons' summed {label} is largest in {cell_name(grid.labels, layer, position)}: {number(value)} "
        f"({how_sure(sample, found.low[0], found.high[0])})."
    )
    if grid.is_doubtful(layer, position):
        return answer, f"That is {DOUBTFUL}."
    if value < 0:
        return answer, "It is below 0, so together they work against the answer there."
    return (answer,)


def _divided(found: TokenScores, by: float) -> TokenScores:
    return replace(found, cells=found.cells / np.float64(by), scores=found.scores / np.float64(by))


def _text(found: TokenScores) -> TokenText:
    return TokenText(tuple(token_texts(found.layout.tokens)), tuple(found.cells.sum(0).tolist()))


def _neurons(found: Sequence[TokenScores], pooling: Pooling, width: int) -> tuple[Table, Table]:
    """Each cell's strongest neurons, and the strongest of all, ranked by the size of their sum over prompts."""
    shape = (len(found[0].cells), len(pooling.labels), width)
    numbers = []
    for place, slots in pooling.slots.items():
        layer, position, index = found[place].places(width)
        numbers.append(np.ravel_multi_index((layer, slots[position], index), shape))
    nodes, which = np.unique(np.concatenate(numbers), return_inverse=True)
    sums = np.bincount(which, np.concatenate([found[place].scores for place in pooling.slots]), len(nodes))
    _, prompts = np.unique(np.concatenate([np.unique(each) for each in numbers]), return_counts=True)

    def table(rows: np.ndarray) -> Table:
        layer, position, index = np.unravel_index(nodes[rows], shape)
        columns: dict[str, Any] = {"layer": layer, "index": index, "label": [pooling.labels[at] for at in position]}
        columns |= {"score": sums[rows] / prompts[rows], "prompts": prompts[rows], "position": position}
        reading = "Each prompt keeps only its strongest neurons. A score is the mean over the prompts that kept it."
        return Table("neurons", "Strongest neurons", columns, reading, _FORMATS)

    cell = nodes // width
    order = np.lexsort((-np.abs(sums), cell))
    ranks = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return table(order[ranks < TOP_IN_CELL]), table(np.argsort(-np.abs(sums), kind="stable")[:_NEURONS_LISTED])


VIEW = View(
    "tokens",
    "At which tokens do neurons matter?",
    compute,
    layers.EXAMPLES[:1],
    ("pool", "per_probability"),
    of_one_set=True,
    by_token=True,
    tab="Tokens",
    about="Scores the neurons at every token, not only at the answer. Each cell of the map is one layer at one token: "
    "blue raises the answer, and orange lowers it. A * marks a token that differs between the prompts.",
)
