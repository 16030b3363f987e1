"""Scores over several right and wrong forms, against the formula with plain hooks."""

import math

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.scoring.rules.quadrature import fixed_rule
from tests.support.accuracy import relative_error
from tests.support.plain_replies import Plain
from tests.support.tiny import LAYERS, WIDTH, save_byte_level

PROMPT = "The capital of France is [MASK]."
ONE_TOKEN = {"target": "Paris", "aliases": ["Rome", "Berlin"], "foils": ["Madrid", "Tokyo"]}
MANY_TOKENS = {"target": "Paris", "aliases": ["Lutetia", "Lutece"], "foils": ["Rome", "Lyon", "Marseille", "Lille"]}


def value_of(objective, right, wrong):
    right, wrong = (torch.stack(side).logsumexp(0) for side in (right, wrong))
    return right - wrong if objective == "margin" else right.exp() - wrong.exp()


def by_formula(plain, forms, objective, rule):
    """Each form's neurons are scaled at its own answer positions, in its own input."""
    scores = np.zeros((LAYERS, WIDTH))
    for layer, down in enumerate(plain.downs):
        for alpha, weight in zip(rule.nodes, rule.weights, strict=True):
            factors = torch.full((WIDTH,), float(alpha), requires_grad=True)

            def log_probability(answer, down=down, factors=factors):
                ids, positions, _ = plain.input_for(PROMPT, answer)

                def scale(_module, inputs):
                    changed = inputs[0].reshape(len(ids), -1).clone()
                    changed[positions] = changed[positions] * factors
                    return changed.view_as(inputs[0])

                with down.register_forward_pre_hook(scale):
                    return plain.log_probability(PROMPT, answer)

            sides = ([forms["target"], *forms["aliases"]], forms["foils"])
            value = value_of(objective, *([log_probability(each) for each in side] for side in sides))
            scores[layer] += weight * torch.autograd.grad(value, factors)[0].numpy()
    return scores


@pytest.fixture(scope="module", params=["bert", "gpt2", "llama", "opt"])
def model(request, tmp_path_factory, tiny):
    if request.param == "bert":
        return tiny, Plain(tiny, causal=False)
    choices = (
        {"word_embed_proj_dim": 32, "init_std": 0.2, "activation_function": "gelu"} if request.param == "opt" else {}
    )
    folder = save_byte_level(tmp_path_factory.mktemp(request.param), request.param, True, **choices)
    return folder, Plain(folder)


def scored(name, forms, **settings):
    return Lab(model=name, **settings).score(PROMPT, **forms)


@pytest.mark.parametrize("objective", ["margin", "difference"])
@pytest.mark.parametrize(
    "forms",
    [ONE_TOKEN, MANY_TOKENS, *({"target": "Paris", "aliases": [], "foils": [foil]} for foil in ("Rome", "Lyon"))],
)
def test_scores_follow_the_formula(inline_worker, model, objective, forms):
    name, plain = model
    found = scored(name, forms, objective=objective, rule="gauss:3")
    assert relative_error(found.array, by_formula(plain, forms, objective, fixed_rule("gauss:3"))) < 2e-4
    sides = ([forms["target"], *forms["aliases"]], forms["foils"])
    margin = value_of("margin", *([plain.log_probability(PROMPT, each) for each in side] for side in sides))
    assert found.margin == pytest.approx(margin.item(), abs=1e-4)
    assert found.probability == pytest.approx(plain.log_probability(PROMPT, "Paris").exp().item(), rel=1e-4)


def test_the_two_cases_need_one_input_and_several(model):
    _, plain = model

    def inputs(forms):
        return {
            tuple(plain.input_for(PROMPT, each)[0]) for each in [forms["target"], *forms["aliases"], *forms["foils"]]
        }

    assert (len(inputs(ONE_TOKEN)), len(inputs(MANY_TOKENS)) > 2) == (1, True)


@pytest.mark.parametrize("objective", ["margin", "difference"])
@pytest.mark.parametrize("forms", [ONE_TOKEN, MANY_TOKENS])
def test_auto_converges_and_a_batch_changes_nothing(inline_worker, model, objective, forms):
    name, _ = model
    lab = Lab(model=name, objective=objective)
    prompts = [PROMPT, "It is [MASK].", "The seat of the government of France is in [MASK]."]
    together = lab.score_many([{"prompt": each, **forms} for each in prompts])
    for prompt, found in zip(prompts, together, strict=True):
        [fine] = lab.using(rule="gauss:24").score_many([{"prompt": prompt, **forms}])
        assert relative_error(found.array, fine.array) < 1e-2
        assert found.residual < 1e-2


def test_probability_stays_the_targets_and_right_takes_every_form(inline_worker, model):
    name, plain = model
    words = ["Paris", "Rome", "Berlin", "Madrid", "Lutetia"]
    best, second, *rest = sorted(words, key=lambda each: -plain.log_probability(PROMPT, each))
    lab = Lab(model=name)
    rows = [
        {"prompt": PROMPT, "target": rest[0], "aliases": [best], "foils": [second, rest[1]]},
        {"prompt": PROMPT, "target": second, "foils": [rest[0], best]},
        {"prompt": PROMPT, "target": second, "foils": rest},
    ]
    stored = lab.sets.add("choices", rows, kind="questions")
    found = lab.score_set("choices")
    assert relative_error(found[1].array, lab.score(PROMPT, second).array) < 1e-4
    assert f"The model prefers the foil '{best}'.".lower() in [each.lower() for each in found[1].warnings]
    for only_for in (None, Parameters()):
        assert lab.workspace.reader.scored_set(stored, lab.scope(), only_for=only_for).flags("known").tolist() == [
            1,
            0,
            1,
        ]
    assert "the answer beats its foils in 2 of 3 prompts" in lab.view("overview", "choices").headline
    assert lab.sets.filter("choices", where=["known=yes"]).size == 2
    assert "The model is right by" in found[0].warnings[-1]
    assert "In 1 prompt an alias is right" in lab.view("overview", "choices").headline
    assert lab.intervene("choices").summary["accuracy"]["before"] == pytest.approx(2 / 3)
    notes = lab.intervene("choices", known_only=True, suppress=True).notes
    assert "Left out 1 prompt. The first: The model prefers a foil." in notes


def test_a_form_that_begins_with_another_counts_once(inline_worker, tiny_gpt):
    forms = {"target": "Paris France", "aliases": ["Paris"], "foils": ["Rome"]}
    plain = Plain(tiny_gpt)
    found = scored(tiny_gpt, forms, objective="margin")
    pair = Lab(model=tiny_gpt, objective="margin").score(PROMPT, "Paris", "Rome")
    assert found.margin == pytest.approx(pair.margin, abs=1e-5)
    assert relative_error(found.array, pair.array) < 1e-3
    assert math.log(found.probability) == pytest.approx(plain.log_probability(PROMPT, "Paris France").item(), abs=1e-4)


def test_the_command_takes_several_forms(kattr, tiny):
    forms = ("--target", "Paris", "--alias", "Rome", "--alias", "Berlin", "--foil", "Madrid", "--foil", "Tokyo")
    found = kattr("attribute", PROMPT, *forms, "--objective", "difference", "--json").json
    assert found["margin"] == scored(tiny, ONE_TOKEN, objective="difference").margin
    assert "likeliest form" in kattr("attribute", PROMPT, *forms).stdout


def test_forms_that_the_model_cannot_tell_apart_or_spell(inline_worker, tiny):
    same = scored(tiny, {"target": "Paris", "aliases": ["PARIS", "☃"], "foils": ["Rome", "☂"]}, objective="margin")
    assert same.margin == pytest.approx(Lab(model=tiny, objective="margin").score(PROMPT, "Paris", "Rome").margin)
    with pytest.raises(KattrError, match="a right form and a foil as the same tokens"):
        scored(tiny, {"target": "Paris", "foils": ["Rome", "PARIS"]})


@pytest.mark.parametrize("objective", ["margin", "difference"])
def test_tokens_and_traces_take_forms_of_one_input(inline_worker, tiny_gpt, objective):
    plain, twin = Plain(tiny_gpt), "The capital of Spain is [MASK]."
    lab = Lab(model=tiny_gpt, objective=objective, at="all", baseline="twin", rule="gauss:12")
    lab.sets.add("years", [{"prompt": PROMPT, "twin": twin, **ONE_TOKEN}])
    [found] = lab.score_set("years")
    sides = (["Paris", *ONE_TOKEN["aliases"]], ONE_TOKEN["foils"])
    clean, other = (
        value_of(objective, *([plain.log_probability(prompt, each) for each in side] for side in sides)).item()
        for prompt in (PROMPT, twin)
    )
    assert found.residual < 1e-3
    [traced] = lab.store.findings.of(lab.runs.get(lab.trace("years").run))[-1]["traced"]
    assert (traced["clean"], traced["baseline"]) == pytest.approx((clean, other), rel=1e-3)
    with pytest.raises(KattrError, match="scored only at the answer"):
        lab.score_many([{"prompt": PROMPT, "twin": twin, **MANY_TOKENS}])


def test_they_survive_a_run_file_and_collecting_garbage(kattr, tmp_path, tiny):
    lab = Lab(model=tiny, objective="difference")
    lab.sets.add("choices", [{"prompt": PROMPT, **MANY_TOKENS}, {"prompt": PROMPT, **ONE_TOKEN}, (PROMPT, "a", "b")])
    run = lab.run("choices")
    before = lab.score_set("choices")
    kattr("gc", "--yes")
    assert lab.sets.count_scored(lab.sets.get("choices"), lab.scope()) == 3
    kattr("history", "export", run.id, tmp_path / "a.kattr")
    kattr("history", "import", tmp_path / "a.kattr", "--workspace", tmp_path / "other")
    other = Lab(tmp_path / "other", model=tiny)
    imported = other.runs.get(1)
    items = other.store.sets.items(other.store.runs.subjects(imported)[0])
    after = other.workspace.reader.scored(items, other.workspace.scope_of(imported))
    assert [(each.item.foils, each.margin) for each in after] == [(each.foils, each.margin) for each in before]
