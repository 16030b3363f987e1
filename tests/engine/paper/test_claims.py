"""Every verdict flips between made-up data that follows the paper and data that contradicts it."""

import numpy as np
import pytest

from kattr.engine.paper.reproduction import CLAIMS, spread_sample
from kattr.engine.paper.verdicts import judge, scaled, trend
from kattr.prompts.builtin.agreement import agreement_set
from tests.support.arrays import pair, prompt, scored_set
from tests.support.paths import ROOT

WIDTH = 600
DEPTH = np.arange(12)[:, None]


def scores(*blocks):
    """Each block is (layer, first neuron, count, score)."""
    array = np.zeros((12, WIDTH))
    for layer, first, count, value in blocks:
        array[layer, first : first + count] = value
    return array


def sets(**arrays):
    return {name.replace("_", "-"): scored_set(name, *[prompt(array)] * 3) for name, array in arrays.items()}


def pairs(make):
    return {"agreement": scored_set("agreement", *map(make, range(40)))}


def layer_shapes(holds):
    mean = np.array([0, 0, 0, 0, 1, 1, 1, 2, 4, 2, -5, -5])[:, None] * 1e-4
    array = mean + np.resize([1, -1], WIDTH) * 0.3 * 0.7 ** (11 - DEPTH)
    array = array if holds else array[::-1] / 10
    return sets(france_en=array, germany_en=array)


def relation(holds):
    def own(first):
        return [(5, first, 20, 0.2), (4, first, 5, 1)]

    bump = [(8, 0, 10, 1)]
    if holds:
        unrelated = scores(*own(300))
        return sets(
            france_en=scores(*bump, *own(100)),
            germany_en=scores(*bump, *own(200)),
            cow_en=unrelated,
            windows_en=unrelated,
        )
    falling = [(0, 0, 10, 0.15), (11, 0, 10, 0.15)]
    unrelated = scores((4, 100, 5, 1), (6, 0, 30, 0.2))
    return sets(
        france_en=scores(*falling, *own(100)),
        germany_en=scores(*falling, *own(200)),
        cow_en=unrelated,
        windows_en=unrelated,
    )


def languages(holds):
    if holds:
        common = [(8, 0, 40, np.linspace(0.05, 0.29, 40)), (11, 0, 4, 0.45), (8, 50, 6, 0.27)]
        french, germany = (scores(*common, (2, at, 6, 1)) for at in (200, 300))
        english, second = (scores(*common, (2, at, 6, 1), (3, 0, 5, 0.55)) for at in (100, 400))
        other = scores((2, 300, 9, 1))
        return sets(
            france_en=english,
            france_en_2=second,
            france_fr=french,
            germany_en=other,
            louvre_fr=other,
            england_en=germany,
            england_fr=germany,
        )
    english = scores((0, 0, 30, 1), (1, 0, 30, 0.3))
    french = scores((0, 0, 6, 1), (5, 0, 30, 1))
    return sets(
        france_en=english,
        france_en_2=english,
        france_fr=french,
        germany_en=english,
        louvre_fr=english,
        england_en=english,
        england_fr=french,
    )


def forms(holds):
    good, bad = (2, 1) if holds else (1, 2)
    return pairs(lambda n: pair(np.full((12, WIDTH), good), np.full((12, WIDTH), bad), (0.5, 0.5)))


def dispersion(holds):
    peaked, flat = scores((8, 0, 1, 0.3)), scores((8, 0, 100, 0.01))
    facts, grammar = (peaked, flat) if holds else (flat, peaked)
    return sets(france_en=facts, germany_en=facts) | pairs(lambda n: pair(grammar, grammar))


def variation(holds):
    def make(n):
        size = (1 + n // 20) * (1 + DEPTH)
        return pair(np.ones(WIDTH) * (n % 2) * (size if holds else 1 / size), scores(), attractors=n // 20)

    return pairs(make)


def undecided(holds):
    shared, own = ((10, 0, 2, 1), 5) if holds else ((1, 0, 9, 1), 1)
    return pairs(lambda n: pair(scores(shared, (5, 0, own, 1)), scores(shared, (6, 0, own, 1))))


WORLDS = (
    [layer_shapes] * 4
    + [relation] * 4
    + [languages] * 5
    + [forms] * 2
    + [dispersion] * 2
    + [variation] * 2
    + [undecided]
)
CASES = [pytest.param(c, world, id=f"{c.figure} {c.claim[:40]}") for c, world in zip(CLAIMS, WORLDS, strict=True)]


@pytest.mark.parametrize(("claim", "world"), CASES)
def test_a_verdict_flips_when_the_data_does(claim, world):
    agreeing, contradicting = judge(claim, world(True)), judge(claim, world(False))
    assert agreeing.verdict == "holds", agreeing.evidence
    assert contradicting.verdict == "does not hold", contradicting.evidence
    assert len(agreeing.checks) == len(claim.tests)


@pytest.mark.parametrize(("claim", "world"), CASES)
def test_two_prompts_are_too_little_data(claim, world):
    finding = judge(claim, {name: each.part(name, each.prompts[:2]) for name, each in world(True).items()})
    assert (finding.verdict, "the test needs" in finding.evidence) == ("too little data", True)


def test_a_claim_holds_partly_when_some_checks_pass():
    finding = judge(CLAIMS[2], sets(france_en=np.ones(WIDTH) * DEPTH))
    assert (finding.verdict, finding.evidence) == (
        "partly",
        "✓ its rank correlation with depth is 1.000; ✓ it is highest in layer 11; ✗ its peak is 11",
    )


def test_layer_ranges_scale_with_depth_and_trend_is_spearmans():
    assert [scaled(np.zeros(layers), 7, 9) for layers in (12, 24, 2)] == [slice(7, 10), slice(14, 20), slice(1, 2)]
    assert [trend(np.array(values)) for values in ([1, 9, 99], [2, 2, 2], [1, 3, 2])] == pytest.approx([1, 0, 0.5])


def test_a_sample_of_pairs_stays_balanced():
    assert spread_sample(agreement_set().items, 12) == agreement_set(rounds=1).items


def test_the_manual_has_a_verdict_on_every_claim():
    manual = (ROOT / "docs/claims.md").read_text()
    assert [each.claim for each in CLAIMS if each.claim not in manual] == []
