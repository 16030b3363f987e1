"""The list of a set's neurons."""

import numpy as np

from kattr.engine.analysis.data import Table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.scored import ScoredSet
from kattr.engine.analysis.selection import prompt_levels


def neuron_table(scored: ScoredSet, parameters: Parameters) -> Table:
    """Best first, with the mean score and the number of prompts that select each neuron on their own."""
    levels = scored.levels(parameters)
    where = levels.ranked(parameters.t)
    total, prompts = np.zeros(len(where[0])), np.zeros(len(where[0]), int)
    for each in scored.prompts:
        scores = scored.scores(each.target)
        total += scores[where]
        prompts += prompt_levels(scores, parameters.absolute)[where] > np.float32(parameters.t)
    columns = {"layer": where[0], "index": where[1], "level": levels.values[where]}
    return Table("neurons", scored.name, columns | {"score": total / len(scored.prompts), "prompts": prompts})
