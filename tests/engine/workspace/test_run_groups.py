"""A run's groups of neurons, in its facts and in its run file."""

import json
import zipfile

import pytest

from kattr.engine import Lab
from kattr.prompts.errors import KattrError


@pytest.fixture
def lab(inline_worker, tiny):
    return Lab(model=tiny, method="gradient")


@pytest.fixture
def exported(lab, tmp_path):
    lab.groups.save("first", "L0:1 L1:2", notes="Mine.")
    lab.groups.save("apart", "L0:1 L3:3")
    lab.runs.export(lab.intervene("france-en", neurons="first L2:3").run, tmp_path / "run.kattr")
    return tmp_path / "run.kattr"


def test_a_run_has_the_groups_that_its_report_lists(lab):
    lab.scan("france-en", "germany-en")
    report = lab.select(top=3)
    listed = next(table for each in report.panels if (table := each.table()).neuron(0))
    lists = {"whole": listed.neurons(), "top": listed.neurons()[:2], "german": listed.neurons("germany-en")}
    for name, neurons in (lists | {"middle": listed.neurons()[1:3]}).items():
        lab.groups.save(name, neurons)
    assert {each.name for each in lab.runs.recipe(report.run).groups} == lists.keys()


def test_a_run_has_only_the_groups_that_it_was_given_even_on_an_edit(lab):
    for name, neurons in {"given": "L0:1 L1:2 L2:3", "part": "L1:2", "shuffled": "L3:3 L0:1", "also": "L3:3"}.items():
        lab.groups.save(name, neurons)
    lab.edits.erase("gone", "france-en")
    for each in (lab, lab.using(model="edit:gone")):
        run = each.intervene("france-en", neurons="given also").run
        assert {group.name for group in lab.runs.groups(run)} == {"given", "also"}


def test_a_run_file_brings_its_groups_once_under_free_names(kattr, exported, tiny, tmp_path):
    there = Lab(tmp_path / "there", model=tiny)
    there.groups.save("first", "L3:0")
    for _ in range(2):
        assert "is 'first-2' here" in kattr("history", "import", exported, "--workspace", tmp_path / "there").stderr
    found = [(each.name, each.neurons, each.notes) for each in there.groups.all()]
    assert found == [("first", ((3, 0),), ""), ("first-2", ((0, 1), (1, 2)), "Mine.")]


@pytest.mark.parametrize("damage", [{"neurons": [[0, 10**6]]}, {"neurons": []}, {"name": "L0:1"}, {"notes": 3}])
def test_a_damaged_group_imports_nothing(exported, tmp_path, damage):
    with zipfile.ZipFile(exported) as whole, zipfile.ZipFile(tmp_path / "damaged.kattr", "w") as damaged:
        manifest = json.loads(whole.read("run.json"))
        manifest["groups"].append(manifest["groups"][0] | damage)
        for name in whole.namelist():
            damaged.writestr(name, json.dumps(manifest) if name == "run.json" else whole.read(name))
    there = Lab(tmp_path / "there")
    with pytest.raises(KattrError, match="Nothing was imported"):
        there.runs.import_file(tmp_path / "damaged.kattr")
    assert (there.runs.all(), there.groups.all()) == ([], [])


def test_show_gives_the_revision_the_thresholds_the_seed_and_the_groups(kattr, lab, exported):
    lab.intervene("france-en")
    revision = lab.scope().model.revision
    picked, selected = (kattr("history", "show", run, "--json").json for run in (1, 2))
    assert (picked["neuron_groups"], picked["revision"], [*picked["choices"]]) == (
        ["first"],
        revision,
        ["neurons", "seed"],
    )
    assert selected["choices"] == {"t": 0.3, "p": 0.5, "seed": 0}
    assert all(part in kattr("history", "show", 2).stdout for part in (revision, "t 0.3, p 0.5", "seed 0"))
    assert "method gradient" in kattr("history").stdout
