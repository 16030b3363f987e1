"""Scores that exist under other settings are found, and named by how they differ."""

from kattr.engine import Lab


def test_the_nearest_settings_with_more_scores_come_first(workspace, tiny, tiny_gpt):
    lab = Lab(model=tiny)
    lab.using(model=tiny_gpt).run("france-en")
    lab.using(rule="dai", objective="logit").run("france-en", "cow-en")
    lab.runs.remove(lab.using(rule="gauss:2").run("france-en"))
    found = lab.other_scores("france-en")
    assert [each.described for each in found] == [
        "rule gauss:2 (8 prompts)",
        "rule dai, objective logit (8 prompts)",
        f"model {tiny_gpt} (5 prompts)",
    ]
    assert lab.with_settings(found[0].settings).view("overview", "france-en").summary["n"] == 8
    assert lab.other_scores("france-en", "italy-en")[0].described == "rule gauss:2 (8 of 16 prompts)"
    assert lab.other_scores("italy-en") == []
    lab.run("france-en")
    assert lab.other_scores("france-en") == []
