"""The list of a set's neurons."""

import numpy as np

from kattr.engine.analysis.data import ColumnFormat, Table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.selection import prompt_levels

_FORMATS = {
    "level": ColumnFormat("max threshold"),
    "score": ColumnFormat("mean score", "bar"),
    "prompts": ColumnFormat("prompts"),
}


def neuron_table(scored: ScoredSet, parameters: Parameters) -> Table:
    """The set's neurons, best first, each with its mean score and the number of prompts that select it."""
    levels = scored.levels(parameters)
    where = levels.ranked(parameters.t)
    columns = {
        "layer": where[0],
        "index": where[1],
        "level": levels.values[where],
        "score": scored.derived("mean scores", lambda: _mean_scores(scored))[where],
        "prompts": _selecting_prompts(scored, parameters)[where].astype(int),
    }
    return Table("neurons", scored.name, columns, formats=_FORMATS)


def _mean_scores(scored: ScoredSet) -> np.ndarray:
    """Each neuron's mean score: [layers, width]. It is NaN where some prompt did not keep its score."""
    total = np.zeros(scored.space.size)
    kept = np.zeros(len(total), int)  # by how many of the prompts that are not dense
    sparse = 0
    for each in scored.prompts:
        summary = each.target
        if summary.dense:
            total += scored.scores(summary).ravel()
        else:
            total[summary.top_neurons] += summary.top_scores
            kept[summary.top_neurons] += 1
            sparse += 1
    return np.where(kept < sparse, np.nan, total / len(scored.prompts)).reshape(scored.space)


def _selecting_prompts(scored: ScoredSet, parameters: Parameters) -> np.ndarray:
    """How many prompts select each neuron: [layers, width]. Dense scores are read only where t needs them."""
    t = np.float32(parameters.t)
    absolute = parameters.absolute
    counts = np.zeros(scored.space.size, np.min_scalar_type(len(scored.prompts)))
    digest = scored.digest(absolute)
    for each, floor in zip(scored.prompts, digest.top.floors[digest.rows], strict=True):
        summary = each.target
        if summary.dense and floor > t:
            counts += prompt_levels(scored.scores(summary).ravel(), absolute) > t
        else:
            counts[summary.top_neurons[prompt_levels(summary.top_scores, absolute) > t]] += 1
    return counts.reshape(scored.space)
