import math
from fractions import Fraction

import numpy as np
import pytest

from kattr.engine.analysis import overlap
from kattr.engine.analysis.neurons import neuron_table
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.analysis.selection import Levels, fact_levels
from tests.support.arrays import prompt, scored_set


def selected(scored, **choices):
    parameters = Parameters(**choices)
    return set(zip(*scored.levels(parameters).ranked(parameters.t), strict=True))


def test_t_is_strict_and_relative_to_the_maximum_over_all_layers():
    one = scored_set("one", [[4, 2, -9], [1, 3, 0]])
    assert selected(one, t=0.5) == {(0, 0), (1, 1)}
    assert selected(one, t=0) == {(0, 0), (0, 1), (1, 0), (1, 1)}
    assert selected(one, t=1) == set()
    assert selected(one, t=3, absolute=True) == {(0, 0)}


def test_a_prompt_whose_maximum_is_not_positive_selects_nothing():
    assert selected(scored_set("none", [[-1, -2]]), t=0) == selected(scored_set("zero", [[0, -2]]), t=0) == set()


def test_p_is_strict():
    fact = scored_set("fact", [[1, 1, 1]], [[1, 1, 0]], [[1, 0, 0]], [[0, 0, 1]])
    assert selected(fact, p=0.5) == {(0, 0)}
    assert selected(fact, p=0.49) == {(0, 0), (0, 1), (0, 2)}


def test_a_sets_neurons_are_the_union_over_its_facts():
    facts = [prompt([[1, 0, 0]], subject="a"), prompt([[0, 2, 0]], subject="b"), prompt([[0, 4, 3]], subject="b")]
    both = scored_set("two facts", *facts)
    assert neuron_table(both, Parameters()).records() == [
        {"layer": 0, "index": 0, "level": 1, "score": pytest.approx(1 / 3), "prompts": 1},
        {"layer": 0, "index": 1, "level": 1, "score": 2, "prompts": 2},
    ]


@pytest.mark.parametrize("prompts", [1, 2, 7, 10, 48, 49, 100])
@pytest.mark.parametrize("p", ["0", "0.29", "0.3", "0.5", "0.7", "0.99"])
def test_levels_agree_with_counting_prompts(prompts, p):
    levels = np.random.default_rng(prompts).random((prompts, 3, 40), np.float32)
    for t in (0.1, 0.5, 0.7):
        counted = (levels > np.float32(t)).sum(0) > math.floor(Fraction(p) * prompts)
        assert (Levels(fact_levels(list(levels), float(p))).at(t) == counted).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_and_the_matrix_agree_with_plain_sets(seed):
    a, b = (Levels(v) for v in np.random.default_rng(seed).random((2, 3, 30)).round(1).astype(np.float32) ** 2)
    swept = overlap.against_t(a, b, overlap.THRESHOLDS).summed()
    for row, t in enumerate(overlap.THRESHOLDS):
        in_a, in_b = (set(zip(*each.ranked(t), strict=True)) for each in (a, b))
        matrix = overlap.all_pairs([a, b], t)
        assert swept.value("jaccard")[row] == matrix.value("jaccard")[0, 1] == len(in_a & in_b) / len(in_a | in_b)
        assert swept.value("smaller")[row] == len(in_a & in_b) / min(len(in_a), len(in_b))
        assert swept.expected[row] == pytest.approx(matrix.expected[1, 0])
