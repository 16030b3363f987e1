"""Where scores exist under other settings, a command offers another that shows them."""

import shlex

import pytest
from click.testing import CliRunner

from kattr.engine import KattrError, Lab
from kattr_tui.cli import main

CHEAP = ("--rule", "gauss:1")
ODD_NAME = "-my set's $(name)"
ROWS = [("The capital of France is [MASK].", "Paris"), ("The capital of Italy is [MASK].", "Rome")]


def offered(text):
    lines = text.partition("Scores exist under other settings:\n")[2].splitlines()
    return [line.partition("): ")[2] for line in lines if line.startswith("  ")]


def take(offer):
    """Runs a command just as it was offered, without the model that the `kattr` fixture adds."""
    result = CliRunner().invoke(main, shlex.split(offer)[1:])
    assert result.exit_code == 0, result.output
    assert not offered(result.stderr)
    return result.stdout


@pytest.mark.parametrize(
    "words",
    [
        ("view", "layers", "--t", 0.2, "--table"),
        ("neurons", "--p", 0.1, "--json"),
        ("sets", "filter", "--where", "known=no", "--where", "prompt~capital of"),
    ],
)
def test_the_offer_is_the_same_command_under_the_other_settings(kattr, add_set, words):
    add_set(ODD_NAME, *ROWS)
    assert not offered(kattr(*words, "--", ODD_NAME, code=2).stderr)
    kattr("run", *CHEAP, "--", ODD_NAME)
    refused = kattr(*words, "--", ODD_NAME, code=2).stderr
    assert "rule gauss:1 (2 prompts)" in refused
    [offer] = offered(refused)
    shown = take(offer)
    if words[0] == "sets":
        kattr("sets", "undo")
    assert shown == kattr(*words, *CHEAP, "--", ODD_NAME).stdout


def test_an_offer_overrides_the_config_and_drops_a_chat(kattr):
    kattr("run", "france-en", "--method", "gradient")
    kattr("config", "set", "objective", "logit")
    refused = kattr("--chat", "groups", "save", "g", "--set", "france-en", "--system", "Be brief.", code=2)
    [offer] = offered(refused.stderr)
    assert "Saved g" in take(offer)


def test_an_offer_overrides_the_settings_of_a_past_run(kattr):
    kattr("run", "france-en", *CHEAP)
    kattr("run", "france-en", "--method", "gradient")
    kattr("sets", "rm", "france-en")
    found = offered(kattr("neurons", "france-en", "--run", 1, "--objective", "logit", code=2).stderr)
    assert [*map(take, found)] == [kattr("neurons", "france-en", "--run", run).stdout for run in (1, 2)]


def test_a_view_is_offered_only_scores_that_it_can_draw(kattr):
    kattr("run", "france-en", *CHEAP)
    assert not offered(kattr("view", "tokens", "france-en", code=2).stderr)
    [offer] = offered(kattr("view", "models", "france-en", code=2).stderr)
    assert "--rule gauss:1" in offer


def test_a_set_that_is_partly_scored_gets_an_offer_too(kattr, add_set):
    add_set("one", ROWS[0])
    add_set("both", *ROWS)
    kattr("run", "one", "--method", "gradient")
    kattr("run", "both", *CHEAP)
    for words in ("view layers both", "neurons both", "groups save g --set both", "sets filter both --where known=no"):
        [offer] = offered(kattr(*words.split(), "--method", "gradient").stderr)
        assert take(offer)


@pytest.mark.parametrize("sets", [(), ("france-en",)])
def test_the_inspector_offers_the_scores_that_it_lacks(kattr, sets):
    kattr("run", "france-en", *CHEAP)
    best = kattr("neurons", "france-en", *CHEAP, "--json").json["neurons"][0]
    [offer] = offered(kattr("inspect", f"L{best['layer']}:{best['index']}", *sets).stderr)
    assert "Facts that keep it" in take(offer)


def test_the_inspector_offers_scores_when_it_finds_no_fact(kattr):
    kattr("run", "france-en", *CHEAP)
    kattr("run", "cow-en", "--method", "gradient")
    [offer] = offered(kattr("inspect", "L0:0", "cow-en", "--t", 1, "--method", "gradient").stderr)
    assert "--rule gauss:1" in offer


def test_python_is_offered_a_lab(inline_worker, tiny):
    expected = Lab(model=tiny)
    expected.run("france-en")
    lab = Lab(model=tiny, rule="gauss:1", method="gradient")
    with pytest.raises(KattrError) as raised:
        lab.view("layers", "france-en")
    [offer] = offered(str(raised.value))
    assert eval(offer, {"lab": lab}).settings == expected.settings
