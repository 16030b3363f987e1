"""Figures as a paper needs them, and the files that they replace."""

import math

import pytest

from kattr.engine import KattrError, Lab
from kattr.engine.analysis.data import Chart, Series
from kattr.engine.export.figures import draw_figure
from kattr.engine.export.layout import Layout
from kattr.prompts.items import Item


@pytest.fixture
def lab(inline_worker, tiny):
    return Lab(model=tiny)


def texts(figure):
    return [each.get_text() for each in figure.findobj(lambda artist: hasattr(artist, "get_text"))]


def test_panels_are_lettered_and_an_empty_one_is_left_out():
    def chart(title, values):
        return Chart(title, title, "x", "y", (0, 1), (Series.of("a", values), Series.of("b", values)), "")

    figure = draw_figure(
        [chart("One", [1, 2]), chart("Empty", [math.nan] * 2), chart("Two", [2, 1])], Layout(), "n = 2"
    )
    assert {"(a) One", "(b) Two", "n = 2", "a", "b"} <= set(texts(figure))
    assert len(figure.axes) == 2


@pytest.mark.parametrize(("width", "inches"), [("column", 3.3), ("12,7 CM", 5), (None, 7)])
def test_a_figure_has_its_width_and_title_and_long_names_stay_inside(lab, add_set, width, inches):
    names = [f"a very long name that would overrun any legend or axis, number {each}" for each in "12"]
    for name, target in zip(names, ("Paris", "Rome"), strict=True):
        add_set(name, ("It is [MASK].", target))
    lab.run(*names)
    figure = lab.view("overlap", *names).figure(width=width, title="Costs $5 to $6")
    assert figure.get_figwidth() == pytest.approx(inches) and figure.get_suptitle() == "Costs $5 to $6"
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert drawn.x0 > -0.02 and drawn.x1 < inches + 0.02


def test_a_width_that_cannot_be_used_is_refused_before_any_work(kattr, lab, tmp_path):
    assert (
        "Cannot read 'wide'"
        in kattr("compare", "cow-en", "--out", tmp_path / "a.pdf", "--width", "wide", code=2).stderr
    )
    assert "are for a figure" in kattr("view", "layers", "--title", "T", code=2).stderr
    assert lab.runs.all() == []
    with pytest.raises(KattrError, match="it must be from"):
        Layout.of(800, None)


def test_an_intervention_is_drawn_as_its_effects_with_their_intervals(lab):
    report = lab.intervene("france-en")
    [axes] = report.only("effect").figure().axes
    limits = [list(line.get_xdata()) for line in axes.lines if len(set(line.get_xdata())) == 2]
    assert limits == [pytest.approx([row["low"], row["high"]]) for row in report.rows]
    assert all(row["low"] < row["effect"] < row["high"] for row in report.rows)
    assert "95% interval over prompts" in " ".join(texts(axes.figure))


def test_all_pairs_right_is_not_called_certain(lab, add_set):
    prompts = [f"It {'is ' * count}[MASK]." for count in range(16)]
    forms = [("is", "has") if lab.score(each, "is", "has").margin > 0 else ("has", "is") for each in prompts]
    add_set("pairs", *(Item(prompt, *pair) for prompt, pair in zip(prompts, forms, strict=True)))
    lab.run("pairs")
    assert "81% to 100%" in " ".join(each.reading for each in lab.view("agreement", "pairs").panels)


def test_an_export_keeps_links_and_permissions_and_spares_a_workbook(kattr, tmp_path):
    kattr("run", "france-en")
    private, link, book = (tmp_path / name for name in ("private.csv", "link.csv", "book.xlsx"))
    private.touch(0o600)
    link.symlink_to(private)
    kattr("view", "layers", "france-en", "--out", link)
    assert link.is_symlink() and private.read_text().startswith("set,") and private.stat().st_mode & 0o777 == 0o600
    book.write_text("precious")
    kattr("history", "export", 1, book, code=2)
    assert book.read_text() == "precious"
