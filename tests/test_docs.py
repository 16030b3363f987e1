"""The manual against the program."""

import re
from functools import partial

import click
import pytest

from kattr.engine.lab.edits import LabEdits
from kattr.engine.lab.groups import LabGroups
from kattr.engine.lab.lab import Lab
from kattr.engine.lab.runs import LabRuns
from kattr.engine.lab.sets import LabSets
from kattr.engine.scoring.settings import DEFAULT_MODEL
from kattr.prompts.formats import read_sets
from kattr_tui.actions import ACTIONS
from kattr_tui.cli import main
from kattr_tui.config import config_path
from kattr_tui.keys import key
from tests.support.paths import ROOT

DOCS = ROOT / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def commands(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield from commands(command, f"{path} {name}") if isinstance(command, click.Group) else [f"{path} {name}"]


def test_every_command_and_key_is_in_the_manual():
    assert [name for name in commands(main, "kattr") if f"`{name}" not in (DOCS / "commands.md").read_text()] == []
    keys = (DOCS / "app.md").read_text().partition("## Keys")[2]
    assert [each.id for each in ACTIONS if each.keys and f"`{key(each.id)}`" not in keys] == []


@pytest.mark.parametrize(("language", "prompts"), [("toml", 3), ("csv", 1)])
def test_the_example_files_import(tmp_path, language, prompts):
    file = tmp_path / f"example.{language}"
    file.write_text(example("prompt-sets.md", language))
    assert len(read_sets(file).sets[0].items) == prompts


def test_the_python_study_runs(inline_worker, tiny, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall("```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL))
    exec(code.replace(DEFAULT_MODEL, tiny), made := {})
    assert "(4, 48)" in capsys.readouterr().out and (tmp_path / "overlap.png").exists()
    assert made["test"].summary["margin"]["after"] < made["test"].summary["margin"]["before"]


def test_every_call_on_the_python_page_exists():
    page = (DOCS / "python.md").read_text()
    tables = {"Call": Lab, "`lab.sets.`": LabSets, "`lab.runs.`": LabRuns, "`lab.edits.`": LabEdits}
    for heading, kind in (tables | {"`lab.groups.`": LabGroups}).items():
        table = page.partition(f"| {heading} |")[2].partition("\n\n")[0]
        names = re.findall(r"`([a-z_]+)\(", " ".join(row.split(" | ")[0] for row in table.splitlines()))
        assert len(names) > 4 and [name for name in names if not callable(getattr(kind, name, None))] == []


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_links_lead_somewhere():
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def test_every_option_that_the_manual_names_exists():
    def options(command):
        own = {name for parameter in command.params for name in parameter.opts}
        children = (
            map(partial(command.get_command, None), command.list_commands(None))
            if isinstance(command, click.Group)
            else ()
        )
        return own.union(*map(options, children))

    pages = [page for page in DOCS.glob("*.md") if page.name not in ("performance.md", "development.md")]
    text = re.sub("#SBATCH.*|systemd-run.*? kattr|python -m [^`\n]*", "", "\n".join(page.read_text() for page in pages))
    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))
    assert named - options(main) == {"--help", "--no-deps"}


def test_the_config_example_is_valid(kattr):
    config_path().write_text(example("setup.md", "toml"))
    assert kattr("config", "--json").json["keys"] == {"sets.run": "f5", "main.trace": "D ctrl+t"}


def test_the_adapter_in_the_manual_is_the_real_one():
    assert example("models.md", "python") in (DOCS.parent / "engine/models/adapters/gpt2.py").read_text()
