import pytest

LOOSE = ("--method", "gradient", "--t", 0.05, "--p", 0.1)


def neurons_in(rows):
    return [(row["layer"], row["index"]) for row in rows]


def saved(kattr, name):
    return neurons_in(kattr("groups", "show", name, "--json").json["neurons"])


def test_the_top_of_a_set_is_the_top_of_its_overview(kattr):
    kattr("run", "france-en", "--method", "gradient")
    overview = neurons_in(kattr("view", "overview", "france-en", *LOOSE, "--json").json["rows"])
    by_level = neurons_in(kattr("neurons", "france-en", *LOOSE, "--json").json["neurons"])
    assert overview[:10] != by_level[:10]
    kattr("groups", "save", "ten", "--set", "france-en", "--top", 10, *LOOSE)
    assert saved(kattr, "ten") == overview[:10]
    assert "fewer than 1,000" in kattr("groups", "save", "all", "--set", "france-en", "--top", 1000, *LOOSE).stderr
    assert saved(kattr, "all") == overview


def test_the_top_of_a_selection_is_of_one_group_of_texts(kattr):
    kattr("scan", "france-en", "france-fr")
    selection = kattr("select", "--top", 5, "--json").json
    asked = ("groups", "save", "three", "--report", selection["run"], "--top", 3)
    assert "Give --only" in kattr(*asked, code=2).stderr
    kattr(*asked, "--only", "fr")
    assert saved(kattr, "three") == neurons_in(row for row in selection["rows"] if row["group"] == "fr")[:3]


@pytest.mark.parametrize("words", ["--set france-en --top 0", "--set france-en --top ten", "--neuron 1:2 --top 1"])
def test_a_bad_top_is_refused(kattr, words):
    assert "--top" in kattr("groups", "save", "bad", *words.split(), code=2).stderr
