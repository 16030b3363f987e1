"""Prompts that begin alike: their prefix is computed once, and changes no result."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kattr.engine.models import planner
from kattr.engine.models.batch import Batch, occurrences
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.models.overlay import overlaid
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.edits import Overlay
from kattr.engine.scoring.objectives.probability import Probability
from kattr.engine.scoring.question import Question
from kattr.engine.scoring.scaling import scaled_values
from kattr.engine.scoring.scorer import Scorer
from kattr.engine.scoring.settings import Settings
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, GROUPED, network_of
from tests.support.loading import loaded
from tests.support.queries import attribute, by_hand, random_query, reference
from tests.support.tiny import save_byte_level

DECODERS = [(kind, choices) for kind, causal, choices in FAST if causal]


def behind(prefix, query):
    positions = tuple(at + len(prefix) for at in query.positions)
    return Query((*prefix, *query.token_ids), positions, query.answers)


def tokens(seed, length):
    return tuple(np.random.default_rng(seed).integers(5, 300, length).tolist())


def count_tokens(network, monkeypatch):
    """Returns a list that gets the number of tokens each time that some are embedded."""
    counts = []
    network.embedding.register_forward_hook(lambda _module, inputs, _output: counts.append(inputs[0].numel()))
    monkeypatch.setattr(planner, "_PREFIX_STEP", 16)
    return counts


@pytest.mark.parametrize(("kind", "choices"), DECODERS)
def test_scores_are_the_formulas_whatever_was_kept_from_the_batch_before(monkeypatch, kind, choices):
    monkeypatch.setattr("kattr.engine.models.decoder._TOKENS_AT_ONCE", 5)
    network = network_of(kind, True, choices)
    prefix = tokens(0, 12)
    # The kept prefix is in turn absent, longer, shorter, different from its middle on, and not shared at all.
    for turn, start in enumerate((prefix, prefix[:7], prefix + tokens(1, 5), prefix[:3] + tokens(2, 6), ())):
        queries = [behind(start, random_query(10 * turn + seed, 2, causal=True)) for seed in range(3)]
        found = attribute(network, queries, "gauss:2")
        assert relative_error(found[turn % 3][0].scores, reference(network, queries[turn % 3], "gauss:2")[0]) < 1e-4


def test_a_prompt_that_is_all_prefix_shares_a_batch_with_longer_ones():
    network = network_of("llama", True, GROUPED)
    prefix = tokens(0, 9)
    queries = [
        Query(prefix, (8,), ((7,),)),
        behind(prefix, random_query(1, causal=True)),
        Query(prefix[:1], (0,), ((7,),)),
    ]
    for group in (queries[:2], queries, queries[:1] * 2):
        for query, [found] in zip(group, attribute(network, group, "gauss:2"), strict=True):
            assert relative_error(found.scores, reference(network, query, "gauss:2")[0]) < 1e-4


def test_two_mixed_prefixes_are_each_computed_once_over_many_batches(tmp_path, monkeypatch):
    folder = save_byte_level(tmp_path, "llama", True, **GROUPED)
    network = loaded(folder)
    counts = count_tokens(network, monkeypatch)
    queries = [behind(tokens(seed % 2, 40), random_query(seed + 2, causal=True, length=6)) for seed in range(24)]
    scorer = Scorer(network, Checkpoint(folder, None).tokeniser, Settings(rule="gauss:2"), 200)
    batches = list(scorer.score([Question(query, Probability()) for query in queries]))
    assert len(batches) > 4 and min(map(len, batches)) > 1
    assert sum(counts) == 2 * 40 + 24 * 6


def test_rows_hold_no_copy_of_the_prefix():
    network = network_of("llama", True, GROUPED)
    queries = [behind(tokens(0, 50), random_query(seed + 1, causal=True, length=4)) for seed in range(2)]
    stream, batch = network.start(Batch.of(queries, network.device))
    rows = batch.copies_of(np.arange(200) % 2)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: kept.append(each.numel()) or each, lambda each: each):
        network.finish(0, network.begin(0, stream[rows.prompt].requires_grad_(), rows), rows)
    keys_of_a_prefix = batch.context.shared[0][0].numel()
    assert keys_of_a_prefix == 50 * 2 * 16
    assert max(kept) < 200 * keys_of_a_prefix / 4


def test_an_edit_does_not_meet_the_prefix_of_the_unedited_model():
    network = network_of("llama", True, GROUPED)
    query = behind(tokens(0, 12), random_query(1, causal=True))
    [[before]] = attribute(network, [query], "gauss:2")
    with overlaid(network, Overlay(np.arange(8), np.random.default_rng(0).normal(size=(8, 32)).astype(np.float32))):
        [[edited]] = attribute(network, [query], "gauss:2")
        assert relative_error(edited.scores, reference(network, query, "gauss:2")[0]) < 1e-4
    assert relative_error(attribute(network, [query], "gauss:2")[0][0].scores, before.scores) < 1e-5


@pytest.mark.parametrize(("kind", "choices"), DECODERS)
def test_interventions_skip_the_prefix_and_give_what_plain_hooks_give(monkeypatch, kind, choices):
    network = network_of(kind, True, choices)
    counts = count_tokens(network, monkeypatch)
    queries = [behind(tokens(0, 20), random_query(seed + 1, 2, causal=True, length=6)) for seed in range(4)]
    neurons = np.arange(3, 190, 7)
    found = scaled_values(network, [Scaling(query, neurons, 3) for query in queries], Probability(), 9000)
    assert sum(counts) == 20 + 4 * 6
    assert found == pytest.approx([by_hand(network, query, neurons, 3) for query in queries], rel=2e-4)


@pytest.mark.parametrize("moved", [(22, 23), (3, 22)])
def test_an_intervention_at_other_tokens_is_the_same_with_a_prefix_skipped_or_not(monkeypatch, moved):
    network = network_of("llama", True, GROUPED)
    queries = [behind(tokens(0, 20), random_query(seed + 1, causal=True, length=6)) for seed in range(4)]
    scalings = [Scaling(replace(query, moved=moved), np.arange(3, 190, 7), 3) for query in queries]
    with monkeypatch.context() as patch:
        patch.setattr("kattr.engine.scoring.scaling._skipped_prefixes", lambda _, asked: [None] * len(asked))
        whole = scaled_values(network, scalings, Probability(), 9000)
    counts = count_tokens(network, monkeypatch)
    assert scaled_values(network, scalings, Probability(), 9000) == pytest.approx(whole, rel=1e-4)
    assert sum(counts) == (20 + 4 * 6 if moved[0] > 20 else 4 * 26)


def test_occurrences_number_the_copies_of_each_value():
    for seed in range(20):
        values = np.random.default_rng(seed).integers(0, 5, 30)
        assert occurrences(values).tolist() == [list(values[:at]).count(each) for at, each in enumerate(values)]
