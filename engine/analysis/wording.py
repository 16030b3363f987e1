"""Phrases that the views' readings share."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from kattr.engine.analysis.intervals import Means
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.prompts.display import counted

READING = "Reading the results"
DOUBTFUL = "not consistent across prompts"
_LISTED = 6


def number(value: float | np.floating | np.ndarray) -> str:
    value = float(value)
    if math.isnan(value):
        return "–"
    if value == 0 or abs(value) >= 100:
        return f"{value:,.0f}"
    if abs(value) >= 1e-3:
        return f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def with_interval(means: Means) -> str:
    ends = "" if np.isnan(means.low) else f" ({number(means.low)} to {number(means.high)})"
    return number(means.value) + ends


def within_noise(what: str, differences: np.ndarray) -> str:
    """Says why no share of the differences' mean is given."""
    size = number(differences.mean())
    if len(differences) > 1:
        size += f", standard error {number(differences.std(ddof=1) / math.sqrt(len(differences)))}"
    return f"{what} is within noise of zero ({size}), so no share of it is given."


def axis_name(key: str) -> str:
    """The words to show for an axis whose key does not say enough."""
    return {"t": "threshold", "level": "max threshold", "group": "group of texts"}.get(key, key)


def listed(values: Iterable[object]) -> str:
    texts = [f"{value:,}" if isinstance(value, int) else str(value) for value in values]
    return ", ".join(texts[:_LISTED]) + (", …" if len(texts) > _LISTED else "")


def missing_prompts(missing: int, too_sparse: int) -> str:
    parts = {"not scored": missing - too_sparse, "with too few neurons kept": too_sparse}
    return " and ".join(f"{counted(count, 'prompt')} {why}" for why, count in parts.items() if count)


def busiest_layers(counts: np.ndarray) -> str:
    """The shortest span of layers that holds more than half of the count."""
    for span in range(1, len(counts) + 1):
        sums = np.convolve(counts, np.ones(span), "valid")
        if sums.max() * 2 > counts.sum():
            first = int(sums.argmax())
            return f"layer {first}" if span == 1 else f"layers {first}-{first + span - 1}"
    return "no layer"


def score_label(parameters: Parameters) -> str:
    return "score / p" if parameters.per_probability else "score"


def sample_caption(sizes: Mapping[str, int], noun: str = "prompt") -> str:
    """The n of each named group."""
    if len(distinct := set(sizes.values())) == 1:
        return f"n = {counted(distinct.pop(), noun)}" + (" a set" if len(sizes) > 1 else "")
    return f"{noun}s: {listed(f'{name} n = {size:,}' for name, size in sizes.items())}"


def selection_caption(sets: Sequence[ScoredSet], parameters: Parameters) -> str:
    kept = [f"{each.name} {each.levels(parameters).at(parameters.t).sum():,}" for each in sets[: _LISTED + 1]]
    return f"{sample_caption({each.name: len(each.prompts) for each in sets})} · neurons: {listed(kept)}"


def cell_name(labels: Sequence[str], layer: int, position: int) -> str:
    return f"layer {layer} at “{labels[position]}”"


def strongest_cells(labels: Sequence[str], values: np.ndarray, doubtful: np.ndarray | None = None) -> str:
    """Names the largest cell of a map [layers, labels] in size, and the largest at another token."""
    cells = _largest_by_token(labels, values, doubtful)
    return f"Largest: {'; then '.join(cells)}." if cells else "Every cell is 0."


def next_strongest_cell(labels: Sequence[str], values: np.ndarray, doubtful: np.ndarray | None = None) -> str:
    """Names only the second of those cells, for a map whose headline names the first."""
    cells = _largest_by_token(labels, values, doubtful)
    return f"Largest at another token: {cells[1]}." if len(cells) > 1 else ""


def _largest_by_token(labels: Sequence[str], values: np.ndarray, doubtful: np.ndarray | None) -> list[str]:
    sizes = np.abs(values)
    positions = [at for at in np.argsort(-sizes.max(0), kind="stable")[:2] if sizes[:, at].any()]
    named = []
    for at in positions:
        layer = int(sizes[:, at].argmax())
        doubt = f", {DOUBTFUL}" if doubtful is not None and doubtful[layer, at] else ""
        named.append(f"{cell_name(labels, layer, at)} ({number(values[layer, at])}{doubt})")
    return named
