"""Files that list a group's neurons are read rightly, or refused with their true cause."""

import pytest

from kattr.engine.lab.group_files import neurons_in_file
from tests.support.refusals import refusal


@pytest.mark.parametrize(
    "content",
    [
        "layer,neuron\n9,1234\n0,5",
        "Layer;Neuron Index\nL9;1234.0\n0;5",
        "index,layer,neuron\n0,9,1234\n1,0,5",
        "neuron,score\nL9:1234,0.5\nL0:5,0.1",
        "layer,index,neuron\n9,1234,L9:1234\n0,5,L0:5",
    ],
)
def test_a_groups_file_may_name_its_columns_in_the_usual_ways(saved, content):
    assert neurons_in_file(saved("a.csv", content)) == [(9, 1234), (0, 5)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("layer,neuron\n9,1.234", "line 2: the neuron is '1.234'"),
        ("neuron\n1234", "add a column 'layer'"),
        ("block,id\n9,1234", "'layer' and 'index'. Its columns are block, id"),
    ],
)
def test_a_groups_file_that_names_no_neuron_is_refused(saved, content, said):
    assert said in refusal(neurons_in_file, saved("a.csv", content))


@pytest.mark.parametrize("other", ["unit", "neuron", "neuron_id"])
def test_a_groups_index_is_read_where_it_follows_the_layer(saved, other):
    assert neurons_in_file(saved("a.csv", f"layer,index,{other}\n1,0,3072\n2,1,6145")) == [(1, 0), (2, 1)]
    for header in (f"layer,{other},index", f"index,layer,{other}"):
        assert "could each be the neuron's number" in refusal(neurons_in_file, saved("a.csv", f"{header}\n7,8,9"))
