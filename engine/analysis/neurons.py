"""The list of a set's neurons."""

import numpy as np

from kattr.engine.analysis.data import Table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.selection import prompt_levels, top_levels


def neuron_table(scored: ScoredSet, parameters: Parameters) -> Table:
    """Best first, with the mean score and the number of prompts that select each neuron on their own."""
    levels = scored.levels(parameters)
    where = levels.ranked(parameters.t)
    total = np.zeros(len(where[0]))
    prompts = np.zeros(len(total), int)
    measured = np.zeros(len(total), int)
    row_of = np.full(levels.values.size, -1)
    row_of[scored.space.ravel(np.column_stack(where))] = np.arange(len(total))
    for each in scored.prompts:
        summary = each.target
        if summary.dense:
            scores = scored.scores(summary)
            total += scores[where]
            measured += 1
            prompts += prompt_levels(scores, parameters.absolute)[where] > np.float32(parameters.t)
        else:
            places = row_of[summary.top_neurons]
            listed = places >= 0
            total[places[listed]] += summary.top_scores[listed]
            measured[places[listed]] += 1
            prompts[places[listed]] += top_levels(summary, parameters.absolute)[listed] > np.float32(parameters.t)
    total[measured < len(scored.prompts)] = np.nan  # some prompt did not keep this score
    columns = {"layer": where[0], "index": where[1], "level": levels.values[where]}
    return Table("neurons", scored.name, columns | {"score": total / len(scored.prompts), "prompts": prompts})
