"""From the commands and Python to the Tokens view, traces, circuits and interventions at other tokens."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from kattr.engine import KattrError, Lab
from kattr.engine.analysis.pooling import pooling_of
from kattr.engine.models.query import Query
from kattr.engine.records.token_scores import TokenLayout
from kattr.prompts.items import Item
from tests.support.accuracy import relative_error
from tests.support.patching import Plain
from tests.support.samples import FOUND_ON, JUDGED_ON, pairs
from tests.support.tiny import LAYERS, WIDTH

TWIN = ("--at", "all", "--baseline", "twin", "--objective", "margin")


@pytest.fixture
def gpt(kattr, tiny_gpt, add_set):
    add_set("found", *FOUND_ON)
    add_set("judged", *JUDGED_ON)
    return lambda *arguments, **options: kattr(*arguments, model=tiny_gpt, **options)


@pytest.fixture
def plain(tiny_gpt):
    """An item's definitions, with no part of kattr's tokenising."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_gpt), AutoTokenizer.from_pretrained(tiny_gpt)

    def of(item, objective="margin", answer=None):
        answers = [tuple(tokenizer.encode(f" {each}")) for each in ([answer] if answer else [item.target, item.foil])]
        own, twin = (
            tuple(tokenizer.encode(text.removesuffix(" [MASK]"))) + answers[0][:-1] for text in (item.prompt, item.twin)
        )
        positions = tuple(range(len(own) - len(answers[0]), len(own)))
        query = Query(own, positions, tuple(answers), tuple(range(len(own))), twin)
        return Plain(model, [block.mlp.c_proj for block in model.transformer.h], query, objective)

    return of


def grid(rows, name):
    return np.array([row[name] for row in rows]).reshape(LAYERS, -1)


def test_attribute_gives_every_token(gpt, plain, tmp_path):
    item = FOUND_ON[0]
    asked = (
        "attribute",
        item.prompt,
        "--target",
        item.target,
        "--foil",
        item.foil,
        "--twin",
        item.twin,
        *TWIN,
        "--json",
    )
    found = gpt(*asked, "--rule", "gauss:4", "--npy", tmp_path / "all.npy").json
    scores = np.load(tmp_path / "all.npy")
    assert scores.shape == (LAYERS, 5, WIDTH) and relative_error(scores, plain(item).ig(4)) < 1e-4
    for t in (0.3, 0):
        again = gpt(*asked, "--rule", "gauss:4", "--t", t).json
        listed = {(each["layer"], each["position"], each["index"]): each["score"] for each in again["neurons"]}
        assert again["cached"] and listed.keys() == set(zip(*np.nonzero(scores > t * scores.max()), strict=True))
        assert list(listed.values()) == pytest.approx(sorted(scores[scores > t * scores.max()], reverse=True))
    assert found["residual"] < 1e-2 and not list((tmp_path / "workspace").glob("*.npy"))


def test_forms_of_unequal_length_are_lined_up(gpt, plain, tiny_gpt, add_set):
    item = replace(FOUND_ON[0], foil="Qzx")
    good, bad = (plain(item, "log-probability", answer) for answer in (item.target, item.foil))

    def less(own, other):
        assert other.shape[1] > 5
        return own - np.concatenate([other[:, :4], other[:, 4:].sum(1, keepdims=True)], 1)

    lab = Lab(model=tiny_gpt, at="all", baseline="twin", objective="margin", rule="gauss:3")
    scores = lab.score(item.prompt, item.target, item.foil, twin=item.twin, by_token=True)
    assert scores.axes == ("layer", "position", "index")
    assert relative_error(scores.array, less(good.ig(3), bad.ig(3))) < 1e-4
    assert relative_error(scores.cells, scores.array.sum(2)) < 1e-5
    report = lab.trace(add_set("one", item))
    gains = grid(report.rows, "effect") * (report.summary["clean"] - report.summary["corrupted"])
    assert relative_error(gains, less(good.gains(good.downs), bad.gains(bad.downs))) < 1e-3


def test_a_changed_twin_or_subject_is_not_found_in_the_cache(gpt, tiny_gpt):
    lab = Lab(model=tiny_gpt, baseline="twin")
    first, second = (lab.score(item.prompt, "Paris", twin=item.twin).array for item in FOUND_ON[:2])
    assert FOUND_ON[0].prompt == FOUND_ON[1].prompt and relative_error(first, second) > 0.1
    blanked = lab.using(baseline="subject")
    first, second = (blanked.score(FOUND_ON[0].prompt, "Paris", subject=each).array for each in ("France", "capital"))
    assert relative_error(first, second) > 0.1


def test_the_tokens_view_is_the_mean_and_other_views_sum_over_tokens(gpt, plain, tiny_gpt, tmp_path):
    settings = (*TWIN, "--method", "ig-input")
    assert "kattr run" in (said := gpt("view", "tokens", "found", code=2).stderr) and "--at all" in said
    gpt("run", "found", *settings)
    truth = np.array([plain(item).ig_input() for item in FOUND_ON])
    view = gpt("view", "tokens", "found", *settings[2:], "--json", "--out", tmp_path / "map.svg").json
    assert relative_error(grid(view["rows"], "score"), truth.sum(3).mean(0)) < 1e-4
    assert [row["label"] for row in view["rows"][:5]] == ["The", "capital", "of", "France*", "is"]
    assert "France*" in (tmp_path / "map.svg").read_text()
    best = view["charts"]["neurons"]["rows"][0]
    place = (best["layer"], best["position"], best["index"])
    assert place == np.unravel_index(np.abs(truth.mean(0)).argmax(), truth.shape[1:])
    assert best["prompts"] == 6 and best["score"] == pytest.approx(truth.mean(0)[place], rel=1e-3)

    by_role = gpt("view", "tokens", "found", *settings, "--pool", "role", "--json").json["rows"]
    assert [row["label"] for row in by_role[:3]] == ["before", "subject, last", "last token"]
    assert relative_error(grid(by_role, "score")[:, 1:], truth.sum(3).mean(0)[:, 3:]) < 1e-4
    lab = Lab(model=tiny_gpt, at="all", baseline="twin", objective="margin", method="ig-input")
    assert relative_error(np.array([each.array for each in lab.score_set("found")]), truth.sum(2)) < 1e-4
    assert [row["max"] for row in lab.view("layers", "found").rows] == pytest.approx(
        truth.sum(2).max(2).mean(0), rel=1e-3
    )


@pytest.mark.parametrize(("last", "role"), [("is", "last token"), ("[MASK]", "answer"), ("<mask>", "answer")])
def test_a_causal_model_is_read_at_its_last_token_and_not_at_the_answer(last, role):
    assert pooling_of([TokenLayout(("It", last), (1,), (0,))], "role").labels == ("subject, last", role)


def test_roles_and_positions():
    long = TokenLayout(tuple("abcdefgh"), (7,), (1, 2, 3, 6))
    short = TokenLayout(tuple("axy"), (0,), (1,))
    bare = TokenLayout(tuple("azy"), (0,))
    by_role = pooling_of([long, short, bare], "auto")
    assert [[by_role.labels[slot] for slot in slots] for slots in by_role.slots.values()] == [
        ["before", "subject, first", "subject, middle", "subject, last", "after", "after", "after", "answer"],
        ["answer", "subject, last", "after"],
        ["answer", "elsewhere", "elsewhere"],
    ]
    assert by_role.summed(0, np.ones((2, 8))).tolist() == [[1, 1, 1, 1, 3, 0, 1]] * 2
    by_position = pooling_of([long, short, bare], "position")
    assert (by_position.labels, list(by_position.slots)) == (("a", "x*", "y"), [1, 2])
    assert "Left out 1 prompt" in by_position.notes[0]


def gap_of(truth):
    return (truth.run(truth.words) - truth.run(truth.other_words)).item()


def test_a_trace_is_the_mean_gain_over_the_mean_gap(gpt, plain, add_set, tmp_path):
    # A random model's gaps have either sign, and would cancel.
    items = [item for item in pairs("The capital of {} is [MASK]") if gap_of(plain(item)) > 0][:6]
    add_set("found", *items)
    found = gpt("trace", "found", "--objective", "margin", "--json", "--out", tmp_path / "trace.png").json
    truths = [plain(item) for item in items]
    gap = np.mean([gap_of(each) for each in truths])
    exact = np.mean([each.gains(each.downs) for each in truths], 0) / gap
    estimate = np.mean([each.ig(8).sum(2) for each in truths], 0) / gap
    assert found["baseline"] == "twin" and relative_error(grid(found["rows"], "effect"), exact) < 1e-3
    assert relative_error(grid(found["rows"], "estimate"), estimate) < 1e-2
    assert found["correlation"] == pytest.approx(np.corrcoef(exact.ravel(), estimate.ravel())[0, 1], abs=1e-2)
    stream = grid(gpt("trace", "found", "--site", "stream", "--objective", "margin", "--json").json["rows"], "effect")
    assert stream[0] == pytest.approx([0, 0, 0, 1, 0], abs=1e-4)
    assert "Exact patching: attention" in gpt("trace", "france-en", "--site", "attention").stdout


def test_a_trace_whose_gaps_cancel_gives_gains_and_no_shares(gpt, plain, tmp_path):
    truths = [plain(item) for item in FOUND_ON]
    gaps = np.array([gap_of(each) for each in truths])
    assert abs(gaps.mean()) < 2 * gaps.std(ddof=1) / len(gaps) ** 0.5
    found = gpt("trace", "found", "--objective", "margin", "--json", "--out", tmp_path / "trace.svg").json
    assert {row[key] for row in found["rows"] for key in ("effect", "low", "high", "estimate")} == {None}
    assert relative_error(grid(found["rows"], "gain"), np.mean([each.gains(each.downs) for each in truths], 0)) < 1e-3
    assert "within noise of zero" in found["notes"][-1] and "share" not in found["charts"]["map"]["reading"]
    figure = (tmp_path / "trace.svg").read_text()
    assert "noise" in figure and ">gain<" in figure and ">effect<" not in figure


@pytest.mark.parametrize("is_noise", [False, True])
def test_a_circuit_is_judged_on_other_pairs(gpt, plain, add_set, is_noise):
    # A random model's pairs cancel, and one pair alone cannot.
    judged = JUDGED_ON if is_noise else JUDGED_ON[:1]
    add_set("judged", *judged)
    found = gpt("circuit", "found", "--test", "judged", "--top", 30, "--method", "ig-input", "--json").json
    mean = np.mean([plain(item).ig_input() for item in FOUND_ON], 0)
    nodes = [(each["layer"], each["position"], each["index"]) for each in found["neurons"]]
    assert [each["score"] for each in found["neurons"]] == pytest.approx([mean[node] for node in nodes], rel=1e-3)
    assert np.abs([mean[node] for node in nodes]) == pytest.approx(np.sort(np.abs(mean), None)[:-31:-1], rel=1e-3)

    tests = [plain(item) for item in judged]
    means = torch.stack([torch.stack(each.inputs(each.other_words, each.downs)[1]) for each in tests]).mean(0)

    def margin(kept):
        changes = [
            lambda seen, own=own, mean=mean: seen.where(own, mean) for own, mean in zip(kept, means, strict=True)
        ]
        return np.mean([each.run(each.words, zip(each.downs, changes, strict=True)).item() for each in tests])

    nothing = torch.zeros(mean.shape, dtype=torch.bool)
    none, everything = margin(nothing), margin(~nothing)
    assert [point["k"] for point in found["curve"]] == [1, 3, 10, 30]
    for point in found["curve"]:
        kept = nothing.index_put(tuple(torch.tensor(nodes[: point["k"]]).T), torch.tensor(True))
        gains = np.array([margin(kept), margin(~kept)]) - none
        if is_noise:
            assert point["faithfulness"] is point["completeness"] is point["random"] is None
            assert [point["gain_alone"], point["gain_without"]] == pytest.approx(gains, abs=1e-5)
        else:
            shares = [point["faithfulness"], point["completeness"]]
            assert shares == pytest.approx(gains / (everything - none), abs=1e-3)
            assert point["random"] != point["faithfulness"]
    assert ("%" not in found["headline"][0]) == is_noise


def test_a_circuit_keeps_pairs_of_every_length(gpt, plain, add_set):
    items = [pairs(f"{'The ' * length}capital of {{}} is [MASK]")[length] for length in range(1, 6)]
    add_set("ragged", *items)
    found = gpt("circuit", "ragged", "--test", "judged", "--top", 3, "--method", "ig-input", "--json").json
    assert (found["pooled_by"], found["training_pairs"], found["test_pairs"]) == ("role", 5, 6)
    scores = [plain(item).ig_input() for item in items]
    by_role = np.mean([np.stack([each[:, :-2].sum(1), each[:, -2], each[:, -1]], 1) for each in scores], 0)
    best = found["neurons"][0]
    place = (best["layer"], best["position"], best["index"])
    assert place == np.unravel_index(np.abs(by_role).argmax(), by_role.shape)
    assert best["score"] == pytest.approx(by_role[place], rel=1e-3)


def test_one_set_is_split_and_nothing_is_judged_on_what_it_was_found_on(gpt, add_set, tiny_gpt):
    lab = Lab(model=tiny_gpt, method="gradient")
    add_set("bare", *(replace(item, subject="") for item in pairs("The capital of {} is [MASK]")[:1] + JUDGED_ON[:1]))
    assert (lab.circuit("bare", top=3).summary["test_pairs"]) == 1
    with pytest.raises(KattrError, match="6 test pairs with a prompt that was trained on"):
        lab.circuit("found", test="found")
    with pytest.raises(KattrError, match="needs twins"):
        lab.circuit("france-en")


@pytest.mark.parametrize(("at", "positions"), [("answer", [4]), ("subject", [3]), ("all", range(5))])
def test_an_intervention_at_any_scale_and_place(gpt, plain, at, positions):
    found = gpt(
        "intervene", "found", "--scale", -1.5, "--at", at, "--neuron", "L0:3", "--neuron", "L2:7", "--json"
    ).json

    def scaled(index):
        factors = torch.ones(5, WIDTH)
        factors[list(positions), index] = -1.5
        return lambda seen: seen * factors

    truths = [plain(item) for item in FOUND_ON]
    margins = [each.run(each.words, [(each.downs[0], scaled(3)), (each.downs[2], scaled(7))]).item() for each in truths]
    assert found["margin"]["after"] == pytest.approx(np.mean(margins), abs=1e-4)
    assert abs(found["margin"]["after"] - found["margin"]["before"]) > 1e-3
    assert found["controls"]["unrelated"] is not None and found["at"] == at


def test_a_run_file_and_gc_keep_the_tokens(gpt, tmp_path):
    settings = ("--at", "all", "--baseline", "twin")
    run = gpt("run", "found", *settings, "--json").json["run"]
    trace = gpt("trace", "judged", "--json").json
    expected = gpt("view", "tokens", "found", *settings, "--json").json
    gpt("gc", "--yes", "--runs-only")
    assert gpt("view", "tokens", "found", *settings, "--json").json == expected
    gpt("history", "export", run, trace["run"], tmp_path / "runs.kattr")
    assert b'"format": 6' in zipfile.ZipFile(tmp_path / "runs.kattr").read("1/run.json")
    elsewhere = ("--workspace", tmp_path / "other")
    gpt("history", "import", tmp_path / "runs.kattr", *elsewhere)
    assert gpt("view", "tokens", "--run", 1, "--json", *elsewhere).json["charts"] == expected["charts"]
    assert gpt("history", "show", 2, "--json", *elsewhere).json["rows"] == trace["rows"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["run", "found", "--method", "ig-input"], "needs the baseline twin or subject"),
        (["run", "found", "--method", "shapley", "--at", "all"], "only at the answer"),
        (["run", "france-en", "--baseline", "twin"], "kattr sets twins"),
        (["attribute", "It is [MASK]", "--target", "x", "--baseline", "subject"], "--subject TEXT"),
        (["compare", "found", "--at", "all"], "compared at the answer"),
        (["reproduce", "--at", "all"], "at the answer"),
        (["intervene", "found", "--scale", "nan"], "'scale' is nan"),
    ],
)
def test_choices_that_do_not_go_together(gpt, arguments, problem):
    assert problem in gpt(*arguments, code=2).stderr


def test_long_work_is_estimated_first(gpt, add_set):
    words = " ".join(["the"] * 400)
    add_set("long", *(Item(f"{n} France {words} [MASK]", "Paris", subject="France") for n in range(100)))
    assert "Estimate:" in gpt("run", "long", "--at", "all", code=1).stderr
    assert "Estimate:" in gpt("trace", "long", code=2).stderr
