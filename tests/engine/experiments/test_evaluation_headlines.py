"""An evaluation's sentences follow from its counts."""

from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.on_text.evaluation.report import report
from kattr.engine.experiments.on_text.evaluation.spec import Asked, Losses, PreparedEvaluation, Replies, Task


def told(main, unrelated=None, size=100):
    """Each list has the right replies when unchanged, and then with chosen and random neurons at each dose."""
    counts = [main, unrelated] if unrelated else [main]
    tasks = tuple(
        Task(name, "answer", size, bool(place)) for place, name in enumerate(["main", "other"][: len(counts)])
    )
    spec = PreparedEvaluation(neurons=((0, 1), (0, 2)), scale=tuple(range(len(main) // 2)), tasks=tasks)
    findings = []
    for condition in range(len(main)):
        for task, own in enumerate(counts):
            asked = [] if condition else [Asked(n, "p", "t", task * size + n, False) for n in range(size)]
            right = [n < own[condition] for n in range(size)]
            findings.append(Finding(Replies(condition, task, ["x"] * size, right, asked=asked)))
        findings.append(Finding(Losses(condition, [1.0], [1])))
    data = report(spec, findings)
    return " ".join([*data.headline, *data.notes])


def test_a_sweep_is_not_told_at_a_dose_that_breaks_the_model_whatever_the_neurons():
    said = told([90, 30, 89, 0, 0])
    assert "30 with 2 neurons scaled by 0" in said and "may be chance" not in said


def test_a_fall_that_random_neurons_share_may_be_chance():
    assert "may be chance" in told([90, 30, 32])


def test_harm_to_an_unrelated_set_is_judged_by_the_share_that_it_loses():
    assert "But other goes from 35 to 0 of 100, so the harm is not specific." in told([95, 20, 94], [35, 0, 35])
    assert "not specific" not in told([95, 20, 94], [90, 80, 90])


def test_a_control_that_the_model_cannot_answer_is_none():
    assert "may harm any task alike" in told([95, 20, 94], [0, 0, 0])
    assert "may harm any task alike" not in told([95, 20, 94], [90, 88, 90])


def test_a_narrow_interval_has_a_decimal():
    assert "gap -0.5 to -0.3 points" in told([9000, 8920, 9000], size=20_000)
