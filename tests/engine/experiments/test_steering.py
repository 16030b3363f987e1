"""`generate` against plain hooks, and named groups of neurons."""

import json
from pathlib import Path

import numpy as np
import pytest

from kattr.engine import KattrError, Lab
from tests.support.plain_text import PlainModel, sentences
from tests.support.samples import QUESTION, TEMPLATE
from tests.support.tiny import LAYERS, WIDTH, save_byte_level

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
        ((), "one of 'scale' and 'value'"),
        (("--scale", "nan"), "'scale' is nan"),
        (("--scale", "five"), "must be numbers"),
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
    assert "at most 1" in kattr("inspect", "mine", code=2).stderr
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


def with_generation_config(folder, **values):
    name = save_byte_level(folder, "gpt2", True)
    Path(name, "generation_config.json").write_text(json.dumps(values))
    return name


def written(lab):
    return lab.generate(PROMPT, NEURONS, scale=2, tokens=12, limit=1).summary["before"]


def plainly_written(name):
    plain = PlainModel(name, True)
    return plain.written(plain.tokenizer.encode(PROMPT), 12)


def test_folders_that_differ_only_in_their_generation_config_write_their_own_text(inline_worker, tmp_path):
    names = [with_generation_config(tmp_path / str(penalty), repetition_penalty=penalty) for penalty in (1.0, 0.05)]
    labs = [Lab(model=name) for name in names]
    wanted = [plainly_written(name) for name in names]
    assert [written(lab) for lab in labs + labs] == wanted + wanted and wanted[0] != wanted[1]
    assert len(labs[0].runs.all()) == 2
    Path(names[1], "generation_config.json").unlink()
    assert written(labs[1]) == wanted[0]


def test_an_edit_follows_its_bases_generation_config(inline_worker, tmp_path):
    name = with_generation_config(tmp_path / "model")
    lab = Lab(model=name, rule="gauss:1")
    lab.edits.erase("gone", "france-en", limit=4)
    before = written(lab.using(model="edit:gone"))
    Path(name, "generation_config.json").write_text('{"repetition_penalty": 0.05}')
    lab.edits.save("gone", tmp_path / "saved")
    assert written(lab.using(model="edit:gone")) == plainly_written(str(tmp_path / "saved")) != before


def test_a_model_in_memory_has_its_own_generation_config(inline_worker, tiny_gpt):
    plain = PlainModel(tiny_gpt, True)
    lab = Lab(model=plain.model, tokenizer=plain.tokenizer)
    before = written(lab)
    plain.model.generation_config.repetition_penalty = 0.05
    assert written(lab) == plain.written(plain.tokenizer.encode(PROMPT), 12) != before


@pytest.mark.parametrize(
    "values",
    [
        {"return_dict_in_generate": True, "output_scores": True},
        {"num_return_sequences": 3, "do_sample": True},
        {"num_return_sequences": 2, "num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0},
        {"penalty_alpha": 0.6, "top_k": 4, "max_time": 1e-9, "cache_implementation": "offloaded"},
        {"stop_strings": ["never written"]},
    ],
)
def test_one_greedy_text_is_written_whatever_search_the_config_asks_for(inline_worker, tiny_gpt, tmp_path, values):
    assert written(Lab(model=with_generation_config(tmp_path / "model", **values))) == plainly_written(tiny_gpt)
