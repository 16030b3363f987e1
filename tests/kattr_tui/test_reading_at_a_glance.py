"""Tables, tokens, prompts and lines as the terminal shows them."""

import random
import re

import pytest
from rich.cells import cell_len

from kattr.engine.analysis.data import ColumnFormat, Table
from kattr.engine.records.tokens import readable_tokens, readable_word
from kattr.prompts.display import around_answer
from kattr_tui.charts.strokes import Stroke, assign_cells
from kattr_tui.tables.layout import TableLayout


@pytest.mark.parametrize(
    ("tokens", "shown"),
    [
        ("The ĠE iff el ĠTower Ċ", "The E·iff·el Tower·↵"),
        ("[CLS] the ei ##ffel [MASK] . [SEP]", "[CLS] the ei·ffel [MASK] . [SEP]"),
        ("▁La ▁capit ale ▁est", "La capit·ale est"),
        ("Le Ġcaf Ã©", "Le caf·é"),
        ("[CLS] café 巴 黎 [SEP]", "[CLS] café 巴 黎 [SEP]"),
        ("▁a ▁ <0xE5> <0xB7> <0xB4>", "a·␣···巴"),
    ],
)
def test_tokens_read_as_their_text(tokens, shown):
    assert readable_tokens(tokens.split()) == shown


def test_a_blank_word_can_be_seen():
    assert [readable_word(each) for each in ("Ċ", "ĠĠ", "▁", "Paris")] == ["↵", "␣␣", "␣", "Paris"]


@pytest.mark.parametrize("seed", range(20))
def test_a_prompt_is_cut_around_its_answer(seed):
    rng = random.Random(seed)
    before, after = ("".join(rng.choices("ab 巴é", k=rng.randint(0, 80))) for _ in "12")
    width = rng.randint(7, 60)
    parts = around_answer(f"{before}[Paris]{after}", width)
    assert parts[1] == "[Paris]" and cell_len("".join(parts)) <= width
    assert before.endswith(parts[0].lstrip("…")) and after.startswith(parts[2].rstrip("…"))


def test_a_table_has_words_neuron_names_aligned_points_and_bars():
    columns = {"layer": [8, 10, 2], "index": [1933, 5, 70], "up_by": [12.5, -6.25, 0.5]}
    layout = TableLayout(Table("", "", columns, "", {"up_by": ColumnFormat("change in logit", "bar")}), 60)
    rows = [layout.row(index).plain for index in range(3)]
    assert re.split("  +", layout.header().plain) == ["neuron", "change in logit"]
    assert [row.split()[:2] for row in rows] == [["L8:1933", "12.5"], ["L10:5", "-6.2"], ["L2:70", "0.5"]]
    assert len({row.index(".") for row in rows}) == 1
    assert [(row.count("█"), row.count("▒")) for row in rows] == [(14, 0), (0, 7), (0, 0)]
    assert layout.row(0).spans[-1].style != layout.row(1).spans[-1].style


@pytest.mark.parametrize("seed", range(30))
def test_a_number_is_shown_rightly_or_not_at_all(seed):
    rng = random.Random(seed)
    scale = 10.0 ** rng.randint(-12, 6)
    values = [rng.choice([0, 1, -1, 1e-4]) * rng.random() * scale for _ in range(300)]
    width = rng.randint(20, 60)
    layout = TableLayout(Table("", "", {"name": ["x" * 30] * 300, "value": values}), width)
    for index, value in enumerate(values):
        row = layout.row(index)
        assert row.cell_len <= width
        for written in row.plain.split()[1:]:
            assert float(written.replace(",", "")) == pytest.approx(value, rel=0.06, abs=scale / 100)
            assert (float(written.replace(",", "")) == 0) == (value == 0)


def test_lines_that_lie_on_each_other_both_show_with_markers_on_them():
    strokes = [Stroke([(0, 0), (40, 10)]), Stroke([(0, 0), (40, 10)])]
    assign_cells(strokes, 40)
    first, second = ({(round(x), round(y)) for x, y in each.dots} for each in strokes)
    assert not first & second and min(len(first), len(second)) > 15
    for stroke in strokes:
        assert stroke.markers and all(abs(row - column / 4) < 0.2 for column, row in stroke.markers)


def test_both_spellings_name_one_neuron(kattr):
    kattr("run", "france-en")
    found = [kattr("inspect", name, "france-en", "--json").json["prompts"] for name in ("L2:7", "2.7", "2:7")]
    assert found[0] == found[1] == found[2] != []
