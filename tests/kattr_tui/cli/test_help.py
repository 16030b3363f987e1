import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.job import Job
from kattr.engine.views import VIEWS
from kattr_tui.cli import VERBS, main
from kattr_tui.cli.examples import EXAMPLES


def commands_below(command, words=""):
    found = {words: command}
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            found |= commands_below(command.get_command(None, name), f"{words} {name}".strip())
    return found


COMMANDS = commands_below(main)


def help_of(words):
    result = CliRunner().invoke(main, [*words.split(), "--help"], prog_name="kattr", terminal_width=78)
    assert result.exit_code == 0, result.output
    return result.stdout


def options_in(words):
    return re.findall(r"^  (--[a-z-]+)", help_of(words), re.MULTILINE)


def parsed(example):
    """Parses a command line without running it, and returns the words that name its command."""
    program, *words = shlex.split(example)
    context = main.make_context(program, [])
    while words and isinstance(context.command, click.Group) and not words[0].startswith("-"):
        name, command, words = context.command.resolve_command(context, words)
        context = click.Context(command, context, name)
    context.command.parse_args(context, words)
    return context.command_path


def test_every_command_has_an_example():
    assert EXAMPLES.keys() == COMMANDS.keys()


@pytest.mark.parametrize("words", [*COMMANDS, *(f"view {name}" for name in VIEWS)])
def test_a_help_is_whole_and_ends_with_an_example_that_parses(words):
    lines = help_of(words).splitlines()
    assert [line for line in lines[1:] if line.endswith("...") or len(line) > 80] == []
    example = lines[-1].strip()
    assert example == EXAMPLES.get(words, example)
    assert example.startswith(f"kattr {words}")
    assert parsed(example).split()[-1] in example.split()


def test_every_option_has_help():
    options = [(words, each) for words, command in COMMANDS.items() for each in command.params]
    shown = [(words, each) for words, each in options if isinstance(each, click.Option) and not each.hidden]
    bare = {f"{words} {each.opts[0]}" for words, each in shown if not each.help}
    assert not bare


def test_the_main_help_lists_each_command_once_and_a_new_experiment_too(monkeypatch):
    inspection = EXPERIMENTS["inspection"]
    monkeypatch.setitem(EXPERIMENTS, "lesion", Job("lesion", inspection.spec, (), inspection.plan, inspection.report))
    page = help_of("")
    listed = re.findall(r"^  ([a-z]+)  ", page, re.MULTILINE)
    assert sorted(listed) == sorted(main.list_commands(None))
    assert "lesion" in page.partition("Test what neurons do:")[2].partition("\n\n")[0]


def test_a_hidden_setting_still_stands_before_a_command(kattr):
    assert "--rule" not in options_in("")
    assert kattr("--rule", "gauss:1", "run", "france-en", "--json").json["rule"] == "gauss:1"


def test_a_view_shows_its_question_and_only_its_options():
    assert all(view.question in help_of("view") for view in VIEWS.values())
    assert VIEWS["overlap"].question in help_of("view --chart layers OVERLAP france-en")
    special = {"--t", "--measure", "--words", "--fact", "--unequal", "--models", "--model"}
    assert special & {*options_in("view overview")} == {"--t", "--words", "--model"}
    assert special & {*options_in("view agreement")} == {"--unequal", "--model"}
    assert special & {*options_in("view models")} == {"--t", "--measure", "--models"}


def test_an_experiment_shows_its_own_options_first_and_its_own_default():
    shown = options_in("trace")
    assert [shown[0], shown[-1]] == ["--site", "--debug"]
    assert "Default: zero" not in " ".join(help_of("trace").split())
    assert "Default: zero" in " ".join(help_of("intervene").split())


def test_a_command_does_not_import_the_others():
    code = "import sys; from kattr_tui.cli import main; main(['neurons', '-h'], standalone_mode=False)\n"
    code += "print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    verbs = {name for name in [*VERBS.values(), "jobs"] if f"kattr_tui.cli.{name}" in imported.split()}
    assert verbs == {"neurons", "completion"}  # the latter completes the names of sets
