"""No share is given of what may be zero, and a cell that one prompt supplies does not look solid."""

import json

import numpy as np
import pytest

from kattr.engine.analysis.intervals import is_doubtful, is_within_noise, ratio_interval
from kattr.engine.experiments.circuit.report import report as circuit_report
from kattr.engine.experiments.circuit.spec import Circuit, Judged, Ranked
from kattr.engine.experiments.comparison.report import report as comparison_report
from kattr.engine.experiments.comparison.spec import ComparedPrompts, Comparison, MethodTried
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.tracing.report import report as trace_report
from kattr.engine.experiments.tracing.spec import TracedPrompt, TracedPrompts, Tracing
from kattr.engine.export.report import Report
from kattr.engine.records.token_scores import TokenLayout
from kattr_tui.charts.panel import draw_panel
from kattr_tui.charts.style import SHADES


@pytest.mark.parametrize("count", [10, 40])
def test_a_mean_of_zero_seldom_passes_and_a_clear_one_does(count):
    samples = np.random.default_rng(0).normal(size=(100, count))
    assert np.mean([is_within_noise(each) for each in samples]) >= 0.9
    assert not any(is_within_noise(each + 7 / count**0.5) for each in samples)


@pytest.mark.parametrize(
    ("values", "origins", "expected"),
    [([0.0], 0, True), ([1e-9], 0, False), ([5, 7], 0, False), ([5, -4], 0, True), ([3, 0], 0, False),
     ([-0.9, -1e-4, -1e-5], 0, False), ([20.000002, 20.000002], 20, True), ([20.01, 20.02], 20, False)],
)  # fmt: skip
def test_a_few_values_must_agree_in_sign_and_exceed_rounding(values, origins, expected):
    assert is_within_noise(np.array(values), origins) == expected


def test_a_ratio_has_an_interval_or_no_value():
    rng = np.random.default_rng(0)
    given = []
    for mean in np.linspace(0, 1.5, 60):
        found = ratio_interval(rng.normal(size=(20, 1)), rng.normal(mean, 1, 20), 0)
        assert np.isfinite(found.value) == np.isfinite(found.low) == np.isfinite(found.high)
        given.append(np.isfinite(found.value[0]))
    assert not given[0] and given[-1]


def test_doubt_about_a_mean_is_the_usual_standard_error():
    values = np.random.default_rng(0).normal(0.6, 1, (10, 500))
    expected = np.abs(values.mean(0)) < 1.959964 * values.std(0, ddof=1) / 10**0.5
    assert (is_doubtful(values, np.ones(10)) == expected).all() and 0.3 < expected.mean() < 0.7


def test_a_circuit_over_a_gap_of_noise_states_no_share():
    gaps = np.random.default_rng(0).normal(size=20)
    gaps = (gaps - gaps.mean()) / gaps.std(ddof=1) * 0.43 * 20**0.5 + 0.006
    ranked = Ranked(("a",), "position", 20, [[1.0]], [(0, 0, 0, 1.0)], gaps.tolist(), [0.0] * 20)
    judged = Judged(1, [3.91 * 0.006] * 20, [0.0] * 20, [0.0] * 20)
    record = Report("circuit", circuit_report(Circuit(), [Finding(ranked), Finding(judged)])).record()
    assert record["curve"][0]["faithfulness"] is None and record["curve"][0]["gain_alone"] == pytest.approx(0.02346)
    assert "(0.006, standard error 0.43)" in record["charts"]["curve"]["reading"]
    assert "%" not in json.dumps(record) and "3.9" not in json.dumps(record["rows"])


def test_a_circuit_over_a_clear_gap_states_the_ratio_of_the_means():
    ranked = Ranked(("a",), "position", 5, [[1.0]], [(0, 0, 0, 1.0)], [2, 3, 4, 5, 11], [1] * 5)
    judged = Judged(1, [2, 3, 4, 5, 1], [1] * 5, [1] * 5)
    data = circuit_report(Circuit(), [Finding(ranked), Finding(judged)])
    assert data.panels[0].series[0].y == (0.5,) and "keeps 50% of what all neurons add" in data.headline[0]


@pytest.mark.parametrize("first_gap", [1, 100])
def test_a_peak_from_one_prompt_of_ten_is_marked(first_gap):
    """The first prompt may supply most of the gap too, as one does under the probability."""
    layout = TokenLayout(("steady", "lone"), (1,))
    gaps = [first_gap] + [1] * 9
    peaks = [9 * first_gap] + [0.01] * 9
    prompts = [TracedPrompt(layout, gap, 0, [[gap / 2, peak]]) for gap, peak in zip(gaps, peaks, strict=True)]
    data = trace_report(Tracing(estimate=False), [Finding(TracedPrompts(prompts))])
    grid = data.panels[0]
    assert grid.doubtful.tolist() == [[False, True]] and grid.strongest == (0, 1)
    assert "“lone”" in data.headline[0] and "not consistent" in data.headline[1]
    assert grid.reading.endswith("“steady” (0.5).")

    lines = {line.plain.split()[0]: line.plain for line in draw_panel(grid, 60, 12) if line.plain.strip()}
    assert "?" in lines["lone"] and not set(SHADES) & set(lines["lone"])
    assert "?" not in lines["steady"] and set(SHADES) & set(lines["steady"])
    figure = Report("trace", data).figure()
    [hatched] = figure.axes[0].patches
    assert hatched.get_hatch() and hatched.get_xy() == (-0.5, 0.5)


def test_no_share_of_no_probability_is_removed():
    spec = Comparison(top=1)
    tried = MethodTried([[0]], [[0.0, 0.0]], [1.0])
    data = comparison_report(spec, [Finding(ComparedPrompts({"ig": tried, "gradient": tried}, [[0.0, 0.0]]))])
    assert [row["faithfulness"] for row in data.rows.records()] == [None, None] and "%" not in data.panels[0].reading
