"""`generate` against plain hooks, and named groups of neurons."""

from pathlib import Path

import numpy as np
import pytest

from kattr.engine import KattrError, Lab
from tests.plain_text import PlainModel, sentences
from tests.test_chat import QUESTION, TEMPLATE
from tests.tiny import LAYERS, WIDTH, save_byte_level

NEURONS = [(0, 3), (2, 5), (2, 9)]
PROMPT = "The capital of France is"
DOSES = [({"scale": 30}, lambda value: 30 * value), ({"value": -9}, lambda value: -9)]


@pytest.mark.parametrize(("dose", "change"), DOSES)
@pytest.mark.parametrize("chat", [False, True])
def test_greedy_output_and_its_cost_equal_plain_hooks(inline_worker, tmp_path, dose, change, chat):
    name = save_byte_level(tmp_path / "model", "llama" if chat else "gpt2", True, starts=chat)
    if chat:
        Path(name, "chat_template.jinja").write_text(TEMPLATE)
    plain = PlainModel(name, True)
    ids = plain.tokenizer.encode(PROMPT)
    if chat:
        turns = [{"role": "user", "content": QUESTION}]
        ids = plain.tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    lab = Lab(model=name, chat=chat)
    found = lab.generate(QUESTION if chat else PROMPT, NEURONS, tokens=8, test="cow-en", **dose).summary

    def expected():
        sums, counts = plain.loss(sentences("cow-en"))
        return plain.written(ids, 8), pytest.approx(sums.sum() / counts.sum(), abs=1e-4)

    assert (found["before"], found["loss"]["before"]) == expected()
    with plain.steered(NEURONS, change):
        assert (found["after"], found["loss"]["after"]) == expected()
    assert found["before"] != found["after"]


def test_a_sweep_on_a_masked_model(inline_worker, tiny):
    plain, prompt = PlainModel(tiny, False), f"{PROMPT} [MASK]."
    rows = Lab(model=tiny).generate(prompt, NEURONS, scale=[1, 0, 40], target="Paris").rows
    assert [row["scale"] for row in rows] == [None, 1, 0, 40] and rows[1]["change"] == 0
    for row in rows[1:]:
        with plain.steered(NEURONS, lambda value, scale=row["scale"]: scale * value):
            chances = plain.model(**plain.tokenizer(prompt, return_tensors="pt")).logits[0, -3].softmax(-1)
        assert row["text"].lstrip("#") == plain.tokenizer.decode(chances.argmax()).lstrip("#")
        assert row["target"] == pytest.approx(chances[plain.tokenizer.vocab["paris"]].item(), rel=1e-3)


def test_sampling_is_seeded_alike_for_every_dose(inline_worker, tiny_gpt):
    lab = Lab(model=tiny_gpt)
    first, second = (lab.generate(PROMPT, "1:1", scale=1, temperature=1, seed=seed).summary for seed in (0, 1))
    assert first["before"] == first["after"] != second["after"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "one of --scale and --value"),
        (("--scale", "nan"), "scales or values"),
        (("--scale", "five"), "as numbers"),
        (("--scale", 2, "--tokens", 100), "at most 64"),
        (("--scale", 2, "--neuron", "9:1"), "layers"),
        (("--scale", 2, "--neuron", "absent"), "no group"),
    ],
)
def test_bad_steering_is_refused(kattr, tiny_gpt, options, said):
    assert said in kattr("generate", PROMPT, "--neuron", "1:1", *options, model=tiny_gpt, code=2).stderr


def test_a_group_stands_for_its_neurons(kattr, tmp_path):
    kattr("groups", "save", "mine", "--neuron", "2:5 0:3", "--notes", "[b]why")
    by_name, typed = (
        kattr("intervene", "france-en", "--suppress", "--neuron", given, "--json").json for given in ("mine", "2:5 0:3")
    )
    assert by_name["effect"] == typed["effect"] != 0
    assert kattr("activations", "Paris", "--neuron", "mine", "--json").json["tokens"]
    assert "one neuron" in kattr("inspect", "mine", code=2).stderr
    assert "already named" in kattr("groups", "save", "mine", "--neuron", "1:1", code=2).stderr
    assert "[b]why" in kattr("groups").stdout

    kattr("groups", "export", "mine", tmp_path / "mask.npy")
    mask = np.load(tmp_path / "mask.npy")
    assert mask.shape == (LAYERS, WIDTH) and np.argwhere(mask).tolist() == [[0, 3], [2, 5]]
    kattr("groups", "export", "mine", tmp_path / "mine.csv")
    kattr("groups", "save", "again", "--file", tmp_path / "mine.csv")
    kattr("groups", "note", "again", "a copy")
    kattr("groups", "rm", "mine")
    assert [(each.name, each.neurons, each.notes) for each in Lab().groups.all()] == [
        ("again", ((2, 5), (0, 3)), "a copy")
    ]


def test_a_group_from_a_set_and_from_a_report(kattr):
    def saved(*source):
        kattr("groups", "save", "found", "--replace", *source)
        return kattr("groups", "show", "found", "--json").json["neurons"]

    def bare(rows):
        return [{"layer": row["layer"], "index": row["index"]} for row in rows]

    kattr("run", "france-en")
    assert saved("--set", "france-en") == bare(kattr("neurons", "france-en", "--json").json["neurons"])
    kattr("scan", "france-en", "cow-en")
    found = kattr("select", "--top", 3, "--json").json
    assert saved("--report", found["run"], "--only", "cow-en") == bare(found["rows"][3:])


def test_a_group_belongs_to_its_model(inline_worker, tiny, tiny_gpt):
    Lab(model=tiny).groups.save("mine", NEURONS)
    other = Lab(model=tiny_gpt)
    other.groups.save("its", NEURONS)
    with pytest.raises(KattrError, match="not known to be a version"):
        other.generate(PROMPT, "mine", scale=2)
    for name, neurons in (("2b", NEURONS), ("wide", [(0, WIDTH)]), ("none", [])):
        with pytest.raises(KattrError):
            other.groups.save(name, neurons)


@pytest.mark.real_model
def test_gpt2_is_steered_as_by_plain_hooks(inline_worker):
    plain = PlainModel("gpt2", True)
    found = Lab(model="gpt2").generate(PROMPT, "9:652", value=100, tokens=10, limit=2).summary
    with plain.steered([(9, 652)], lambda value: 100):
        assert found["after"] == plain.written(plain.tokenizer.encode(PROMPT), 10) != found["before"]


def test_a_change_to_the_generation_config_is_followed(inline_worker, tmp_path):
    name = save_byte_level(tmp_path / "model", "gpt2", True)
    lab = Lab(model=name)
    before = lab.generate(PROMPT, NEURONS, scale=2, tokens=12).summary["before"]
    Path(name, "generation_config.json").write_text('{"repetition_penalty": 0.05}')
    plain = PlainModel(name, True)
    wanted = plain.written(plain.tokenizer.encode(PROMPT), 12)
    assert lab.generate(PROMPT, NEURONS, scale=2, tokens=12).summary["before"] == wanted != before
