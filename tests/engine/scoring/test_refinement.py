"""Where `auto` puts its rows, on made-up paths whose integral is known."""

import numpy as np
import pytest
import torch

from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.paths.points import Points, Samples
from kattr.engine.scoring.rules.adaptive import auto_scores

LAYERS = 3


class Steps:
    """Each of two neurons adds a sigmoid step to the logit. In layer 0, the first has the given place and width."""

    def __init__(self, places, widths):
        shape = (LAYERS, len(places), 2)
        self._place = torch.full(shape, 0.5, dtype=torch.float64)
        self._width = torch.full(shape, 2.0, dtype=torch.float64)
        self._place[0, :, 0] = torch.tensor(places)
        self._width[0, :, 0] = torch.tensor(widths)
        self.asked = []
        clean = self._at(Points.on_every_path(LAYERS, len(places), np.ones(1)))
        self.clean = Samples(clean.total.view(*shape[:2], 1), clean.rates.view(*shape[:2], 1, 2))
        self.integral = torch.sigmoid((1 - self._place) / self._width) - torch.sigmoid(-self._place / self._width)

    def sample(self, points):
        self.asked += zip(points.layer, points.prompt, points.alpha, strict=True)
        yield slice(len(points)), self._at(points)

    def _at(self, points):
        place, width = (each[points.layer, points.prompt] for each in (self._place, self._width))
        height = torch.sigmoid((torch.tensor(points.alpha)[:, None] - place) / width)
        return Samples(height.sum(1, keepdim=True), (height * (1 - height) / width)[:, None])


def scores_of(paths):
    return auto_scores(paths, OBJECTIVES["logit"], 5e-6)[0][:, :, 0]


def test_a_step_is_found_wherever_it_is_and_however_sharp():
    rng = np.random.default_rng(0)
    paths = Steps(rng.uniform(0, 1, 200), 10 ** rng.uniform(-3, -0.5, 200))
    errors = (scores_of(paths) - paths.integral).norm(dim=(0, 2)) / paths.integral.norm(dim=(0, 2))
    assert errors.median() < 2e-3 and errors.max() < 2e-2


def test_rows_go_to_the_bend_alone_and_none_is_asked_for_twice():
    paths = Steps([0.1, 0.5], [0.005, 2.0])
    scores_of(paths)
    assert len(set(paths.asked)) == len(paths.asked)
    added = np.array([point for point in paths.asked if point[2] not in (0, 0.5)])
    assert not added[:, :2].any()  # all are in layer 0 of the first prompt
    assert len(added) < 64 and np.mean(abs(added[:, 2] - 0.1) < 0.1) > 0.7


@pytest.mark.parametrize("spoilt", [float("nan"), 1e-12])
def test_a_path_that_cannot_be_integrated_ends_and_leaves_the_others_as_they_are(spoilt):
    beside = Steps([0.3, 0.2], [spoilt, 0.02])
    assert torch.allclose(scores_of(beside)[:, 1], scores_of(Steps([0.2], [0.02]))[:, 0])
    assert len(beside.asked) < 100
