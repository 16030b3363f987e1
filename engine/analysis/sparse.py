"""Selecting neurons from results' top neurons alone, which is exact down to each result's floor."""

from collections.abc import Sequence

import numpy as np

from kattr.engine.analysis.selection import agreeing_prompts, top_levels
from kattr.engine.records.briefs import Briefs
from kattr.engine.records.results import TOP_NEURONS, Summary


def top_floor(summary: Summary, absolute: bool) -> float:
    """The lowest t at which every selected neuron is among the top ones. A shorter list leaves nothing out."""
    lowest = summary.top_scores[-1]
    if len(summary.top_scores) < TOP_NEURONS or lowest <= 0:
        return 0.0
    return float(lowest if absolute else lowest / summary.top_scores[0])


def top_floors(briefs: Briefs, absolute: bool) -> np.ndarray:
    """As `top_floor`, for each."""
    starts = briefs.top_starts
    lowest = briefs.top_scores[starts + briefs.top_counts - 1]
    is_cut = (briefs.top_counts >= TOP_NEURONS) & (lowest > 0)
    scale = np.float32(1) if absolute else briefs.top_scores[starts]
    return np.divide(lowest, scale, out=np.zeros_like(lowest), where=is_cut)


def floor(summary: Summary, absolute: bool) -> float:
    """The lowest t that a result answers exactly."""
    return 0.0 if summary.dense else top_floor(summary, absolute)


def fact_neurons(prompts: Sequence[Summary], p: float, absolute: bool) -> tuple[np.ndarray, np.ndarray]:
    """As `fact_levels`, for the neurons that enough prompts have among their top ones: those, and their levels."""
    if len(prompts) == 1:
        return prompts[0].top_neurons, top_levels(prompts[0], absolute)
    neurons = np.concatenate([each.top_neurons for each in prompts])
    levels = np.concatenate([top_levels(each, absolute) for each in prompts])
    order = np.lexsort((-levels, neurons))
    distinct, starts, counts = np.unique(neurons[order], return_index=True, return_counts=True)
    needed = agreeing_prompts(p, len(prompts))
    return distinct[counts >= needed], levels[order][starts[counts >= needed] + needed - 1]
