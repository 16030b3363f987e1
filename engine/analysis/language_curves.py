"""A fact's overlap in two languages and in two wordings, against t."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattr.engine.analysis.atlas import Atlas
from kattr.engine.analysis.fact_neurons import Found
from kattr.engine.analysis.intervals import Means, means_with_gaps
from kattr.engine.analysis.overlap import Overlap, thresholds_under
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.space import Space

_READ_DOWN_TO = 0.1  # of the top score. Below it a fact has thousands of neurons.


@dataclass(frozen=True)
class Curve:
    """Means over facts for each threshold. NaN where some fact's top neurons cannot tell."""

    overlap: Means
    chance: np.ndarray
    size_a: np.ndarray
    size_b: np.ndarray


@dataclass(frozen=True)
class LanguageCurves:
    languages: tuple[str, str]
    thresholds: tuple[float, ...]
    across: Curve
    within: Curve | None  # in the first language, if facts have paraphrases there


def curves(atlas: Atlas, parameters: Parameters) -> LanguageCurves:
    """The curves of the first pair of languages that has a fact in common."""
    matched = atlas.in_both(atlas.present)
    pair = int(matched.any(0).argmax())
    first, second = (atlas.places[matched[:, pair], side[pair]].tolist() for side in atlas.pairs)
    selector = atlas.selector(parameters)
    highest = 1.0
    if parameters.absolute:
        highest = max(float(selector.found[place][1].max(initial=0)) for place in first + second)
    thresholds = thresholds_under(highest)
    lowest = replace(parameters, t=_READ_DOWN_TO * highest)

    def curve(a: tuple[float, Iterable[Found]], b: tuple[float, Iterable[Found]]) -> Curve:
        return _curve(a[1], b[1], max(a[0], b[0]), thresholds, atlas.space, parameters.measure)

    across = curve(selector.down_to(first, lowest), selector.down_to(second, lowest))
    within = None
    if reworded := [atlas.cells[place] for place in first if len(atlas.cells[place].every_prompt) > 1]:
        within = curve(*(half.down_to(range(len(reworded)), lowest) for half in atlas.halves(reworded, parameters)))
    name_a, name_b = (atlas.languages[side[pair]] for side in atlas.pairs)
    return LanguageCurves((name_a, name_b), thresholds, across, within)


def _curve(
    a: Iterable[Found], b: Iterable[Found], floor: float, thresholds: Sequence[float], space: Space, measure: str
) -> Curve:
    limits = np.array(thresholds, np.float32)

    def counts(neurons: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """[thresholds, layers]"""
        in_layer = space.layers_of(neurons)[:, None] == np.arange(space.layers)
        return (levels > limits[:, None]).astype(np.float32) @ in_layer.astype(np.float32)

    rows = []
    for own, other in zip(a, b, strict=True):
        both, in_own, in_other = np.intersect1d(own[0], other[0], assume_unique=True, return_indices=True)
        size_a = counts(*own)
        size_b = counts(*other)
        shared = counts(both, np.minimum(own[1][in_own], other[1][in_other]))
        rows.append([each.sum(1) for each in (size_a, size_b, shared, size_a * size_b / space.width)])
    found = Overlap(*np.where(limits < floor, np.nan, np.array(rows, float).swapaxes(0, 1)))
    chance = means_with_gaps(found.chance(measure)).value
    return Curve(means_with_gaps(found.value(measure)), chance, found.size_a.mean(0), found.size_b.mean(0))
