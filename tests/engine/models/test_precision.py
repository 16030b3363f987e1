"""What each precision gives."""

import numpy as np
import pytest
import torch

from kattr.engine.analysis import scored
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.scoring.methods import integrated, work
from kattr.engine.scoring.methods.work import Work
from kattr.engine.scoring.objectives import OBJECTIVES
from tests.support.accuracy import relative_error
from tests.support.architectures import GROUPED, network_of
from tests.support.queries import random_query

FRANCE = ("The capital of France is [MASK].", "Paris")


def test_bfloat16_has_its_own_cache_and_a_residual_that_shows_it(score, workspace):
    (_, [exact]), (run, [rough]) = (score(FRANCE, rule="gauss:16", precision=each) for each in ("float32", "bfloat16"))
    assert run.computed == 1
    assert 1e-3 < relative_error(*(workspace.reader.scores(each.target) for each in (rough, exact))) < 0.3
    assert rough.target.residual > 100 * exact.target.residual


def test_tf32_is_refused_on_a_cpu(kattr):
    assert "needs a CUDA GPU" in kattr("run", "france-en", "--precision", "tf32", code=2).stderr


@pytest.mark.parametrize(("precision", "advice"), [("float32", "more nodes"), ("bfloat16", "--precision float32")])
def test_the_advice_on_a_large_residual_fits_the_precision(kattr, monkeypatch, precision, advice):
    monkeypatch.setattr(scored, "LARGE_RESIDUAL", 0)
    chosen = ("--rule", "gauss:2", "--precision", precision)
    assert advice in kattr("attribute", FRANCE[0], "--target", FRANCE[1], *chosen).stderr
    kattr("run", "france-en", *chosen)
    assert advice in kattr("view", "layers", "france-en", *chosen).stderr


def test_auto_keeps_its_allowance_under_bfloat16():
    """The model is exact here, so that all the error is the rule's."""
    network = network_of("llama", True, GROUPED)
    queries = [random_query(seed, causal=True) for seed in range(6)]
    truth, found = (
        integrated.attribute(Work(network, queries, OBJECTIVES["probability"], rule, "bfloat16", 9000)).scores.numpy()
        for rule in ("gauss:64", "auto")
    )
    assert np.median([*map(relative_error, found, truth)]) < 3e-3


@pytest.mark.real_model
def test_more_nodes_would_not_help_auto_under_bfloat16(monkeypatch):
    checkpoint = Checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct", None)
    queries = [checkpoint.tokeniser.encode(*fact) for fact in (FRANCE, ("The capital of Germany is [MASK].", "Berlin"))]

    def scores(precision):
        network = checkpoint.network(torch.device("cpu"), lambda *_: None, precision)
        return integrated.attribute(Work(network, queries, OBJECTIVES["probability"], "auto", precision, 9000)).scores

    truth, found = scores("float32"), scores("bfloat16")
    monkeypatch.setitem(work._ROUNDING, "bfloat16", 2e-2)  # it then chases the noise, with about twice the nodes
    errors = [np.mean([*map(relative_error, each.numpy(), truth.numpy())]) for each in (found, scores("bfloat16"))]
    print(f"\nauto errs by {errors[0]:.3f}, and with more nodes by {errors[1]:.3f}")
    assert errors[0] < 1.15 * errors[1]
