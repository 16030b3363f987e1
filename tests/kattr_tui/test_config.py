"""The config file, and what it changes: defaults, keys, the theme and ASCII mode."""

import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kattr_tui.cli import main
from kattr_tui.config import config_path, read_config
from kattr_tui.keys import checked_keys, use_keys
from tests.support.driving import running_app
from tests.support.processes import Terminal, command


@pytest.fixture
def remap():
    yield use_keys
    use_keys({})


def test_the_file_gives_defaults_and_options_win(kattr, tiny):
    config_path().write_text("# mine\n")
    kattr("config", "set", "Model", tiny)
    assert kattr("config", "set", "rule", "GAUSS:2", "--json").json["settings"]["rule"] == "gauss:2"
    ran = json.loads(CliRunner().invoke(main, ["run", "cow-en", "--json"]).stdout)
    assert (ran["model"], ran["rule"]) == (tiny, "gauss:2")
    assert "kattr run --rule auto cow-en" in kattr("neurons", "cow-en", "--rule", "auto", code=2).stderr
    kattr("config", "unset", "rule")
    assert config_path().read_text() == f'# mine\nmodel = "{tiny}"\n'


@pytest.mark.parametrize(
    "text",
    [
        'ascii = true\n[keys.sets]\nrun = "f5"\n',
        '\ufeffASCII = "Yes"\r\n\r\n[Keys]\r\n"sets.run" = ["f5"]\r\n',
        'keys.sets.run = "f5"\nascii = "on"',
    ],
)
def test_the_ways_that_people_write_it_agree(text, kattr):
    config_path().write_text(text)
    assert (read_config().values, read_config().keys) == ({"ascii": True}, {"sets.run": "f5"})
    assert kattr("config", "set", "keys.sets.run", "f6", "--json").json["keys"] == {"sets.run": "f6"}
    assert kattr("config", "unset", "keys.sets.run", "--json").json["keys"] == {}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("modle", "x", "Did you mean 'model'"),
        ("rule", "fast", "use auto, quick, eleuther"),
        ("mouse", "maybe", "true or false"),
        ("theme", "pink", "no theme 'pink'"),
        ("keys.sets.runn", "f5", "Did you mean 'sets.run'"),
        ("keys.sets.run", "j", "cannot be the key"),
        ("keys.sets.new", "f4", "both sets.run and sets.new"),
        ("keys.main.help", "f4", "both sets.run and main.help"),
        ("keys.sets.run.again", "f5", "no action"),
    ],
)
def test_a_bad_value_changes_nothing(kattr, name, value, message):
    config_path().write_text(before := 'device = "cpu"\n[keys.sets]\nrun = "f4"\n')
    assert message in kattr("config", "set", name, value, code=2).stderr
    assert config_path().read_text() == before


def test_a_key_that_the_file_gives_to_one_action_is_taken_from_the_others():
    keys = checked_keys({"sets.run": "x n", "sets.edit": "e f5"})
    assert (keys["sets.run"], keys["views.export"], keys["sets.new"]) == (("x", "n"), (), ())
    assert (keys["prompts.edit"], keys["history.compare"]) == (("e",), ("c",))


def test_an_action_that_is_gone_is_named_and_can_be_unset(kattr):
    config_path().write_text('[keys]\nreport.test = "T"\n')
    assert "no action 'report.test'" in kattr("config", "keys", code=2).stderr
    assert kattr("config", "unset", "keys.report.test", "--json").json["keys"] == {}


def test_a_broken_file_is_named_and_can_be_mended(kattr, monkeypatch):
    config_path().write_text("model = bert")
    assert re.search("config.toml: It is not valid TOML.*line 1.*kattr config edit", kattr("status", code=2).stderr)
    monkeypatch.setenv("VISUAL", "sed -i.old s/^/#/")
    kattr("config", "edit")
    kattr("status")


async def test_remapped_keys_work_and_are_the_ones_that_the_app_names(workspace, tiny, remap):
    remap({"sets.run": "f5 !", "runs.name": "N"})
    async with running_app(workspace, tiny) as app:
        await app.sees("Press f5 to score", "f5 score")
        await app.press("r")
        assert not workspace.store.runs.recent()
        await app.press("!")
        await app.sees("of 8 prompts")
        await app.press("h", "N")
        await app.sees("Name run 1")


def test_ascii_mode_and_no_color_in_a_real_terminal(kattr, tiny):
    kattr("run", "france-en", "germany-en", "windows-en")
    kattr("sets", "edit", "cow-en", "--name", "פרה 牛")
    assert command("view", "overlap", "--model", tiny, "--ascii").stdout.isascii()
    config_path().write_text("ascii = true\nmouse = false")
    app = Terminal("--model", tiny, env=os.environ | {"NO_COLOR": "1", "COLORTERM": "truecolor"})
    app.sees("of 8 prompts")
    app.types(">")
    app.sees("Overlap of france-en")
    app.quits()
    assert app.output.isascii() and b"??? ??" in app.output and b"\x1b[?1000h" not in app.output
    colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", app.output)
    assert all(red == green == blue for red, green, blue in colours)


def test_completion_offers_verbs_and_set_names(kattr):
    kattr("sets", "new", "fr; rm -rf")
    assert "_KATTR_COMPLETE" in kattr("completion", "zsh").stdout

    def offered(line):
        shell = {"_KATTR_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        program = [sys.executable, "-P", "-c", "from kattr_tui.cli import main; main(prog_name='kattr')"]
        return (
            subprocess.run(program, env=os.environ | shell, capture_output=True, text=True)
            .stdout.replace("plain,", "")
            .split()
        )

    assert offered("kattr in") == ["inspect", "intervene"]
    assert {name.partition("-")[0] for name in offered("kattr run germany-en fr")} == {"france"}
