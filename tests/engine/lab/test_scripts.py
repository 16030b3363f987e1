"""A run's script gives the same numbers in a fresh workspace, and its methods paragraph tells what was done."""

import json
import os
import subprocess
from contextlib import chdir
from dataclasses import replace

import pytest
from click.testing import CliRunner
from transformers import AutoTokenizer

from kattr.engine import Lab
from kattr.engine.experiments import EXPERIMENTS
from kattr.engine.experiments.account import plain_methods
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr_tui.cli import main
from tests.support.tiny import save_tiny, tiny_model

NASTY = '-it\'s "$(touch hacked)" `touch hacked` \\\nEND\ntouch hacked # \x1b[0m ż\u200b *'
# The shell is real. Each command is handed to the test's process, which saves starting Python and torch for it.
RELAY = """#!/bin/sh
printf '%s\\0' "$PWD" "$KATTR_HOME" "$@" > "$0.words"
echo >&3
read code <&4
cat "$0.out"
exit "$code"
"""


@pytest.fixture
def lab(inline_worker, tiny):
    return Lab(model=tiny, method="gradient")


@pytest.fixture
def run_script(tmp_path):
    """Runs a script with sh. Returns its exit code and what it wrote to stderr."""

    def running(script):
        (tmp_path / "study.sh").write_bytes(script.encode())
        relay = tmp_path / "bin" / "kattr"
        relay.parent.mkdir(exist_ok=True)
        relay.write_text(RELAY)
        relay.chmod(0o755)
        shell = subprocess.Popen(
            ["sh", "-c", "exec sh study.sh 'a copy' 3>&1 4<&0 > /dev/null < /dev/null"],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{relay.parent}:{os.environ['PATH']}"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        errors = ""
        while shell.stdout.readline():
            folder, home, *words, _ = relay.with_suffix(".words").read_bytes().decode().split("\0")
            with chdir(folder):
                result = CliRunner().invoke(main, words, env={"KATTR_HOME": home})
            errors += result.stderr if result.exit_code else ""
            relay.with_suffix(".out").write_text(result.stdout)
            os.write(shell.stdin.fileno(), f"{result.exit_code}\n".encode())
        errors += shell.communicate()[1].decode()
        return shell.returncode, errors

    return running


def leaves(value, path=""):
    """Yields a report's numbers, prompts and written texts by their paths, without timings and runs' numbers."""
    if isinstance(value, dict):
        for key in value.keys() - {"run", "scan", "seconds", "cost", "readings"}:
            yield from leaves(value[key], f"{path}.{key}")
    elif isinstance(value, list):
        for place, each in enumerate(value):
            yield from leaves(each, f"{path}.{place}")
    elif isinstance(value, int | float) or (value and path.endswith(("prompt", "text", "after", "neurons"))):
        yield path, value


def assert_same_numbers(reports, tmp_path):
    for report in reports:
        copy = json.loads((tmp_path / "a copy" / f"run-{report.run}.json").read_text())
        expected = leaves(json.loads(json.dumps(report.record())))
        close = {path: each if isinstance(each, str) else pytest.approx(each, 1e-3, 1e-5) for path, each in expected}
        assert dict(leaves(copy)) == close, report.name


def test_every_kind_of_job_is_repeated_and_described(lab, kattr, run_script, tmp_path, tiny_gpt):
    file = tmp_path / "my texts.txt"
    file.write_text("".join(f"{city} is the capital\n" for city in ("paris", "rome", "berlin")))
    lab.sets.filter("agreement", "pairs", count=8)
    scoring = lab.run("france-en", keep="top")
    group = lab.groups.save("mine", "L2:5 L0:3", notes="Two of them.")
    gpt = lab.using(model=tiny_gpt)
    reports = [
        lab.intervene("france-en", "germany-en", t=0.2, scale=-0.5, seed=3, limit=8),
        lab.intervene("france-en", neurons="mine", at="subject"),
        lab.faithfulness("italy-en", top=5, limit=3, seed=1),
        lab.trace("france-en", limit=2, estimate=False, objective="logit"),
        lab.circuit("pairs", limit=3, top=3, seed=2),
        lab.using(rule="gauss:2", method="ig").compare("france-en", limit=1, top=2),
        lab.edits.update("rome", "france-en", to="Rome", limit=8, t=0.1),
        lab.using(model="edit:rome").edits.erase("gone", "germany-en", "italy-en", limit=8),
        lab.using(model="edit:gone").intervene("france-en", dai=True),
        gpt.graph("france-en", "japan-en", limit=3, top=30, neurons=2, rule="left:3"),
        gpt.inspect("H1:2", "france-en"),
        gpt.intervene("france-en", neurons="H1:2 H0:1"),
        gpt.edits.update("few", "france-en", to="Rome", count=5, layer=0, neighbours="japan-en"),
        gpt.edits.test("france-en", "japan-en", way="dense,neurons", cumulative=True, seed=1),
        gpt.generate("The capital of France is", "L1:2", value=[-1, 2.5], tokens=3, temperature=0.5, limit=5),
    ]
    scans = [lab.scan("france-en", file)]
    neuron = tuple(lab.neurons("france-en")[0])
    reports += [lab.inspect(neuron), lab.select(top=3, test="italy-en", limit=5), lab.activations("paris", [neuron])]
    scans.append(lab.scan("germany-en", "italy-en"))
    reports += [lab.inspect(neuron, "germany-en", t=0.1), lab.select("lape", scan=scans[0].run)]
    steering = {"toward": "my texts", "scan": scans[0].run, "scale": [1, 3], "unrelated": "italy-en"}
    reports.append(lab.evaluate("france-en", "germany-en", limit=5, seed=2, **steering))
    scans.append(lab.scan("germany-en", replies=True))
    assert {each.name for each in reports + scans} == EXPERIMENTS.keys()

    # Neither today's sets and scores nor the reader's config may matter.
    lab.run("japan-en")
    lab.sets.remove("*")
    for name, value in {"model": "no/such-model", "objective": "log-probability", "at": "all", "rule": "dai"}.items():
        kattr("config", "set", name, value)
    before = len(lab.runs.all())
    named = [scoring.id, *(each.run for each in (*reports, scans[-1]) if each.summary.get("edit") in (None, "few"))]
    code, errors = run_script(kattr("history", "script", *named).stdout)
    assert code == 0, errors
    assert_same_numbers(reports + scans, tmp_path)
    copy = Lab(tmp_path / "a copy" / "workspace")
    assert copy.groups.get("mine") == group and not copy.runs.get(1).dense and len(lab.runs.all()) == before

    texts = [kattr("history", "methods", each.run, "--json").json["methods"] for each in reports + scans]
    assert all("float32" in text and "transformers " in text and "\n" not in text for text in texts)
    for phrase in ("t = 0.2", "P = 50%", "by -0.5", "n = 8 prompts of 1 fact", "at most 8", "seed was 3", "gradient ×"):
        assert phrase in texts[0]
    assert "L2:5 and L0:3" in texts[1] and "at the subject's" in texts[1] and "scored" not in texts[1]
    assert "2 Gauss-Legendre nodes" in texts[5] and "Paris becomes Rome" in texts[8] and "temperature 0.5" in texts[14]
    assert "The 2 neurons with" in texts[9] and "H1:2" in texts[10] and "H0:1" in texts[11]
    assert "n = 8 prompts" in lab.runs.methods(scoring) and "top 256" in lab.runs.methods(scoring)


def test_a_job_without_sentences_of_its_own_lists_its_choices(lab, monkeypatch):
    run = lab.trace("france-en", limit=1, estimate=False).run
    monkeypatch.setitem(EXPERIMENTS, "trace", replace(EXPERIMENTS["trace"], methods=plain_methods))
    assert "sets france-en, site mlp, estimate False" in lab.runs.methods(run)


def test_a_users_text_stays_text(lab, add_set, run_script, tmp_path):
    items = [Item(f"{NASTY} paris [MASK].", "rome", fact=NASTY), Item("a " * 600 + "[MASK].", "paris")]
    stored = add_set(NASTY, *items, description=NASTY)
    with pytest.warns(UserWarning, match="failed"):
        scoring = lab.runs.name(lab.run(stored), NASTY)
    group = lab.groups.save("mine", "L0:1", notes=NASTY)
    report = lab.activations(NASTY, "mine")
    script = lab.runs.script([scoring, report.run])
    code, errors = run_script(script)
    assert code == 0, errors
    assert script.replace("\n", "").isprintable() and not [*tmp_path.rglob("hacked")]
    copy = Lab(tmp_path / "a copy" / "workspace")
    assert copy.sets.load(copy.runs.sets(1)[0]) == lab.sets.load(stored) and copy.groups.get("mine") == group
    assert copy.runs.recipe(2).choices["text"] == NASTY
    assert run_script(script)[0] != 0 and len(copy.runs.all()) == 2


def test_a_scan_of_the_workspace_gets_its_sets(lab, run_script, tmp_path):
    lab.sets.remove(*(each for each in lab.sets.all() if each.name not in ("france-en", "italy-en")))
    report = lab.scan()
    lab.sets.remove("italy-en")
    assert run_script(lab.runs.script(report.run))[0] == 0
    assert_same_numbers([report], tmp_path)


def test_files_and_folders_are_checked(inline_worker, run_script, tmp_path):
    lab = Lab(model=save_tiny(tmp_path / "model"))
    file = tmp_path / "texts.txt"
    file.write_text("the capital of france\n")
    run = lab.scan(file).run
    script = lab.runs.script(run)
    file.write_text("the capital of italy\n")
    assert "is not the file that was read" in run_script(script)[1] and not (tmp_path / "a copy").exists()
    with pytest.raises(KattrError, match="have changed since"):
        lab.runs.script(run)
    file.write_text("the capital of france\n")
    save_tiny(tmp_path / "model", tiny_model(seed=1))
    assert "is not the model that was used" in run_script(script)[1]
    with pytest.raises(KattrError, match="may have changed"):
        lab.runs.script(run)


def test_an_imported_run_is_described_and_repeated_only_if_it_has_its_texts(lab, tmp_path):
    steered = lab.generate("The capital of France is [MASK].", "L0:1", scale=2, test="italy-en").run
    lab.runs.export([steered, lab.intervene("france-en").run], tmp_path / "runs.kattr")
    there = Lab(tmp_path / "there").runs
    first, second = there.import_all(tmp_path / "runs.kattr")
    Lab(tmp_path / "there", model=lab.settings.model).predict("A [MASK].")
    assert "n = 8 texts" in there.methods(first) and "kattr intervene" in there.script(second)
    with pytest.raises(KattrError, match="leaves out its test's texts"):
        there.script(first)


def test_a_model_in_memory_is_repeated_by_its_lab_and_by_no_script(inline_worker, tiny):
    live = Lab(model=tiny_model(), tokenizer=AutoTokenizer.from_pretrained(tiny), method="gradient")
    run = live.runs.again(live.run("france-en"), objective="logit")
    assert run.state == "done" and "held in memory" in live.runs.methods(run)
    assert live.runs.again(live.intervene("france-en").run, model=tiny).model == tiny
    with pytest.raises(KattrError, match="in the memory"):
        live.runs.script(run)


def test_what_cannot_be_repeated_is_refused(lab, inline_worker):
    def refusal(*runs):
        with pytest.raises(KattrError) as raised:
            lab.runs.script(runs)
        return str(raised.value)

    early = lab.activations("paris", "L0:1").run
    assert "Name it before" in refusal(lab.scan("france-en").run, early)
    inspected = lab.inspect("L0:1", "italy-en").run
    lab.run("italy-en")
    assert "have changed since" in refusal(inspected)
    edit = lab.edits.erase("gone", "france-en").run
    edited = lab.using(model="edit:gone").run("france-en")
    lab.runs.remove(edit)
    assert "no longer in the history" in refusal(edited)
    inline_worker.enabled = False
    assert "is queued" in refusal(lab.run("germany-en", wait=False))
