"""The objectives, and above all the margin, which makes one result of two forms."""

import warnings

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.models.checkpoint import Checkpoint
from tests.support.accuracy import relative_error
from tests.support.architectures import FAST, PLAIN, network_of
from tests.support.queries import attribute, by_hand, random_query, reference
from tests.support.tiny import WIDTH

FRANCE = "The capital of France is [MASK]."
PARAPHRASES = [(prompt, "Paris", "Rome") for prompt in (FRANCE, "France's capital is [MASK].", "It is [MASK].")]


@pytest.fixture
def lab(workspace, tiny):
    return Lab(model=tiny, rule="gauss:3", objective="margin")


@pytest.mark.parametrize("objective", ["log-probability", "margin"])
@pytest.mark.parametrize(("kind", "causal", "choices"), FAST[::2] + PLAIN[::3])
def test_each_equals_its_formula(kind, causal, choices, objective):
    network, query = network_of(kind, causal, choices), random_query(0, 2, 2, causal, 9)
    [[found, *_]] = attribute(network, [query], "gauss:3", objective)
    scores, change = reference(network, query, "gauss:3", objective)
    assert relative_error(found.scores, scores) < 1e-4 and relative_error(found.change, change) < 1e-4
    auto, truth = (attribute(network, [query], rule, objective)[0][0].scores for rule in ("auto", "gauss:64"))
    assert relative_error(auto, truth) < 1e-2


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("forms", "parts"),
    [(("Paris", "Rome"), "logit"), (("Paris", "qzxw"), "log-probability"), (("qzx", "xzq"), "log-probability")],
)
def test_margin_scores_are_the_targets_less_the_foils(lab, tiny_gpt, causal, forms, parts):
    lab = lab.using(model=tiny_gpt) if causal else lab
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the raw logit
        good, bad = lab.using(objective=parts).score_many([(FRANCE, form) for form in forms])
    found = lab.score(FRANCE, *forms)
    assert relative_error(found.array, good.array - bad.array) < 1e-4
    assert found.probability == pytest.approx(good.probability, rel=1e-4)
    assert found.margin == pytest.approx(np.log(good.probability / bad.probability), abs=1e-4)
    assert found.residual < 0.5 and found.foil == forms[1]


def test_each_foil_has_a_result_of_its_own(lab, workspace):
    rome, berlin, back = lab.score_many(
        [(FRANCE, "Paris", "Rome"), (FRANCE, "Paris", "Berlin"), (FRANCE, "Rome", "Paris")]
    )
    assert relative_error(berlin.array, rome.array) > 0.1 and relative_error(-back.array, rome.array) < 1e-5
    assert lab.score(FRANCE, "Paris", "Berlin").array.tobytes() == berlin.array.tobytes()
    assert len(lab.runs.all()) == 1


def test_ablation_measures_the_margin_itself_and_refuses_two_inputs(lab, tiny):
    found = lab.using(method="ablation").score(FRANCE, "Paris", "Rome")
    source, best = Checkpoint(tiny, None), int(found.array.argmax())
    network = source.network(torch.device("cpu"), lambda *_: None)
    good, bad = (source.tokeniser.encode(FRANCE, form) for form in ("Paris", "Rome"))
    without = np.log(by_hand(network, good, [best]) / by_hand(network, bad, [best]))
    assert found.array.max() == pytest.approx(found.margin - without, rel=1e-3)
    with pytest.raises(KattrError, match="need different inputs"):
        lab.using(method="ablation").score(FRANCE, "Paris", "qzxw")


def test_a_set_under_the_margin_from_its_run_to_another_workspace(kattr, add_set, tmp_path):
    margin = ("--objective", "margin")
    assert "needs a foil" in kattr("run", "france-en", *margin, code=2).stderr
    assert "each form's own scores" in kattr("view", "decided", *margin, code=2).stderr
    add_set("mixed", *PARAPHRASES, (FRANCE, "Paris"), ("It is [MASK].", "Paris", "PARIS"))
    ran = kattr("run", "mixed", *margin, "--json", code=1).json
    assert (ran["computed"], ran["objective"]) == (3, "margin")
    assert "needs a foil" in ran["failures"][0]["reason"] and "same tokens" in ran["failures"][1]["reason"]
    kattr("gc", "--yes")
    listed = kattr("neurons", "mixed", *margin, "--json").json
    assert (listed["n"], listed["missing"]) == (3, 2)
    best = "{layer}.{index}".format(**listed["neurons"][0])
    assert kattr("inspect", best, *margin, "--json").json["facts"][0]["kept"]
    assert "each form's own scores" in kattr("view", "agreement", "mixed", *margin, code=2).stderr
    assert kattr("intervene", "mixed", "--suppress", *margin, "--json").json["margin"]

    kattr("history", "export", 1, tmp_path / "run.kattr")
    other = ("--workspace", tmp_path / "other", "--json")
    kattr("history", "import", tmp_path / "run.kattr", *other)
    assert kattr("neurons", "mixed", "--run", 1, *other).json == listed
    asked = ("attribute", FRANCE, "--target", "Paris", "--foil", "Rome", *margin)
    there = kattr(*asked, *other).json
    assert there["cached"] and there["margin"] == kattr(*asked, "--json").json["margin"]


def test_a_foil_does_not_make_a_fact_grammatical(kattr, lab):
    with pytest.warns(UserWarning, match="If they are grammatical pairs"):
        assert lab.sets.add("facts", PARAPHRASES).kind == "factual"
    lab.sets.add("grammar", PARAPHRASES, kind="grammatical")
    assert [lab.sets.load(name).fact_count for name in ("facts", "grammar")] == [1, 3]
    assert [lab.intervene(name, t=0.1).summary["facts"] for name in ("facts", "grammar")] == [1, 3]
    assert lab.sets.add("pairs", [{"prompt": "It [MASK].", "target": "is", "foil": "are", "attractors": 0}]).kind == (
        "grammatical"
    )


def test_an_import_of_bare_pairs_says_that_it_took_them_for_facts(kattr, tmp_path):
    (tmp_path / "verbs.csv").write_text("prompt,target,foil\nHe [MASK].,is,are\nShe [MASK].,is,are\n")
    assert "If they are grammatical pairs" in kattr("sets", "import", tmp_path / "verbs.csv").stderr


def test_an_intervention_on_pairs_gives_accuracy_and_margin(kattr, add_set, tiny):
    pairs = [*PARAPHRASES, (FRANCE, "Rome", "Paris"), (FRANCE, "Berlin", "qzxw")]
    add_set("pairs", *pairs, (FRANCE, "Madrid"))
    found = kattr(
        "intervene", "pairs", "--suppress", "--neuron", " ".join(f"2.{index}" for index in range(20)), "--json"
    ).json
    source = Checkpoint(tiny, None)
    network = source.network(torch.device("cpu"), lambda *_: None)
    for when, neurons in (("before", []), ("after", range(2 * WIDTH, 2 * WIDTH + 20))):
        forms = [[by_hand(network, source.tokeniser.encode(p, form), neurons) for form in own] for p, *own in pairs]
        margins = np.log([good / bad for good, bad in forms])
        assert found["margin"][when] == pytest.approx(margins.mean(), abs=1e-4)
        assert found["accuracy"][when] == (margins > 0).mean()
    assert abs(found["margin"]["after"] - found["margin"]["before"]) > 1e-3
    assert kattr("intervene", "france-en", "--suppress", "--json").json["accuracy"] is None


def test_the_raw_logit_warns_on_a_causal_model_alone(kattr, tiny_gpt):
    logit = ("france-en", "--objective", "logit")
    for verb in (["run"], ["run"], ["view", "layers"], ["neurons"], ["intervene", "--suppress"]):
        assert "barely depend on the answer" in kattr(*verb, *logit, model=tiny_gpt).stderr
    assert "barely" not in kattr("run", *logit).stderr + kattr("run", "france-en", model=tiny_gpt).stderr
    with pytest.warns(UserWarning, match="barely depend"):
        Lab(model=tiny_gpt, objective="logit").score_set("france-en")


def test_what_has_no_foil_is_not_passed_over_in_silence(lab):
    lab.sets.add("foiled", [item | {"foil": "Berlin"} for item in lab.sets.items("france-en")])
    assert "8 prompts without a foil" in " ".join(lab.intervene("foiled", "germany-en", t=0.1).notes)
    with pytest.raises(KattrError, match="other facts have no foils"):
        lab.edits.update("moved", "foiled", to="Nairobi", t=0.1)
    run = lab.run("foiled")
    with pytest.raises(KattrError, match="only under the probability objective"):
        lab.runs.diff(run, run, per_probability=True)
