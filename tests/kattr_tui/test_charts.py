import math
import random
import re

import numpy as np
import pytest

from kattr.engine.analysis.data import Chart, Matrix, NeuronMap, Series, Table
from kattr_tui.charts.panel import draw_panel
from kattr_tui.charts.ticks import row_axis


def drawn(panel, width=60, height=14):
    return [line.plain.rstrip() for line in draw_panel(panel, width, height)]


def test_a_gap_is_left_empty():
    ys = [1, 1, 1, math.nan, math.nan, math.nan, 1, 1, 1]
    lines = drawn(Chart("", "Title", "t", "value", tuple(range(9)), (Series.of("line", ys),), "Reading."))
    top = next(line for line in lines if line.lstrip().startswith("1┤"))
    left, right = re.split(" {15,}", top.partition("┤")[2].strip())
    assert "●" in left and "●" in right


def test_bars_are_as_tall_as_their_values():
    lines = drawn(Chart("", "Title", "x", "y", (0, 1, 2), (Series.of("bars", [8, 0, 2]),), "Reading.", "bar"))
    heights = [sum(line.ljust(60)[column] == "█" for line in lines[2:10]) for column in range(60)]
    assert [height for height in heights if height] == [8] * 4 + [2] * 4


@pytest.mark.parametrize("seed", range(40))
def test_any_panel_fills_exactly_its_space(seed):
    rng = random.Random(seed)
    count, scale = rng.choice([1, 2, 12, 61]), rng.choice([0, 1e-30, 1e-5, 1, 1e12])

    def values():
        return [rng.choice([math.nan, 0, scale, rng.random() * scale]) for _ in range(count)]

    series = tuple(
        Series.of("巴黎" * rng.randint(1, 9), values(), values(), values()) for _ in range(rng.randint(1, 8))
    )
    names, indices = tuple(f"name {n}" for n in range(count)), np.arange(count)
    panels = [
        Chart("", "line", "x", "y", tuple(range(count)), series, "word " * 40, interval="CI", cursor=rng.random() * 99),
        Chart("", "bar", "x", "y", tuple(range(count)), series, "", "bar"),
        Chart("", "named", "x", "y", names, series, "", "bar"),
        Matrix("", "matrix", "v", names, np.array([values() for _ in names]), ""),
        NeuronMap("", "map", "v", (count, 3072), indices, indices * 50, indices + 1.0, ""),
        Table("", "table", {"name": names, "value": values()}),
    ]
    width, height = rng.randint(20, 200), rng.randint(6, 50)
    for panel in panels:
        assert [line.cell_len for line in draw_panel(panel, width, height, intervals=seed % 2 == 0)] == [width] * height


@pytest.mark.parametrize("seed", range(30))
def test_an_axis_covers_its_data_with_ticks_on_whole_rows(seed):
    rng = random.Random(seed)
    scale, steps = 10.0 ** rng.randint(-20, 9), rng.randint(5, 50)
    low, high = -rng.choice([0, rng.random()]) * scale, rng.random() * scale
    bottom, top, marked = row_axis(low, high, steps)
    assert bottom <= low and high <= top * (1 + 1e-9) and top - bottom < 3 * (high - low)
    rows = [(tick - bottom) / (top - bottom) * steps for tick in marked]
    assert len(rows) > 1 and rows == pytest.approx([round(row) for row in rows])


def test_a_matrix_of_53_languages_names_every_row_and_column():
    names = tuple(a + b for a in "abcdefgh" for b in "stuvwxy")[:53]
    values = np.where(np.eye(53), np.nan, np.add.outer(np.arange(53), np.arange(53)) / 104)
    lines = drawn(Matrix("", "Title", "Jaccard", names, values, "Reading."), 113, 34)
    assert [a + b for a, b in zip(lines[1].split(), lines[2].split(), strict=True)] == [*names]
    assert [name for line in lines[3:30] for name in line.split()[0].split("/")] == [*names]
    assert "of 53; the table has all" in "".join(drawn(Matrix("", "Title", "Jaccard", names, values, ""), 78, 18))


@pytest.mark.parametrize("values", [[4, -2], [-4, -2]])
def test_a_negative_bar_runs_left_of_the_axis(values):
    lines = drawn(Chart("", "Title", "x", "y", ("a", "b"), (Series.of("bars", values),), "", "bar"))
    sides = [line.split("│") for line in lines if line.startswith(("a ", "b ")) and "│" in line]
    first, second = (right.count("█") - left.count("█") for left, right in sides)
    assert second < 0 and first / second == pytest.approx(values[0] / values[1], rel=0.1)


def test_a_matrix_has_shades_where_its_numbers_would_touch():
    matrix = Matrix("", "Title", "shared", tuple("abcdefghij"), np.full((10, 10), 1.23), "")
    assert "1.23 " in "".join(drawn(matrix, 62, 18)) and "1.231" not in "".join(drawn(matrix, 44, 18))
