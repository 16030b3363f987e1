"""Activations and scans, against plain hooks."""

import gzip
import json
import math
import os
import signal

import numpy as np
import pytest
import torch

from kattr.engine import KattrError, Lab
from kattr.engine.experiments.on_text import scan
from kattr.engine.experiments.text_bench import TextBench
from kattr.engine.models.checkpoint import Checkpoint
from kattr.engine.worker.executor import Executor
from kattr.engine.workspace.workspace import Workspace
from kattr.store.scan_files import ScanFiles
from tests.support.corpus import GROUPS, TEXTS
from tests.support.plain_text import PlainModel, write_groups
from tests.support.processes import command, until
from tests.support.tiny import LAYERS, MAX_LENGTH, WIDTH, save_byte_level


def check_examples(found, plain, texts, layer, index):
    values = [plain.counted(text)[0][:, layer, index] for text in texts]
    everything = np.concatenate(values)
    fires_below = bool(plain.gates) and -everything.min() > everything.max()
    keys = ("lowest_examples", "examples") if fires_below else ("examples", "lowest_examples")
    for key, extreme, sign in zip(keys, (np.max, np.min), (-1, 1), strict=True):
        by_text = {text: float(extreme(own)) for text, own in zip(texts, values, strict=True)}
        best = sorted(by_text.values(), key=lambda value: sign * value)[:8]
        assert [each["activation"] for each in found[key]] == pytest.approx(best, abs=1e-4)
        assert [by_text[each["text"]] for each in found[key]] == pytest.approx(best, abs=1e-4)
    assert found["spread"]["mean"] == pytest.approx(everything.mean(), abs=1e-4)
    assert found["spread"]["deviation"] == pytest.approx(everything.std(), abs=1e-4)


def test_a_scan_gives_what_a_plain_search_gives(pair, corpus):
    lab, plain = pair
    assert lab.inspect("2:5").summary["examples"] == []
    rows = lab.scan(corpus).rows
    for row, texts in zip(rows, GROUPS.values(), strict=True):
        on = np.concatenate([plain.counted(text)[1] for text in texts])
        assert (row["tokens"], row["on"]) == (len(on), pytest.approx(on.mean(), abs=1e-4))
    for neuron in ((2, 5), (LAYERS - 1, WIDTH - 1)):
        check_examples(lab.inspect(neuron).summary, plain, TEXTS, *neuron)

    typed = lab.activations(TEXTS[0], "2:5").rows
    own = [row["activation"] for row in typed if row["text"].strip() not in ("[CLS]", "[SEP]", "<s>")]
    assert own == pytest.approx(plain.watched(TEXTS[0])[0][:, 2, 5], abs=1e-4)
    assert all(-0.2 < row["in_range"] < 1.2 for row in typed[1:-1])


@pytest.mark.parametrize(("stride", "room"), [(1, 10**9), (137, 10**9), (16_000, 400)])
def test_whatever_the_batching_and_after_running_out_of_memory(inline_worker, tiny, corpus, monkeypatch, stride, room):
    tally = TextBench.tally

    def within_room(bench, *arguments):
        if bench.budget > room:
            raise torch.OutOfMemoryError
        return tally(bench, *arguments)

    monkeypatch.setattr(scan, "_FEWEST_BYTES_A_STEP", stride)
    monkeypatch.setattr(TextBench, "tally", within_room)
    lab = Lab(model=tiny)
    lab.scan(corpus)
    check_examples(lab.inspect("1:7").summary, PlainModel(tiny, False), TEXTS, 1, 7)


@pytest.mark.parametrize("seconds", [0, 1000])
def test_a_scan_that_was_cut_off_counts_each_text_once(inline_worker, tiny, corpus, monkeypatch, seconds):
    tally, calls = TextBench.tally, []

    def dying(bench, *arguments):
        calls.append(arguments)
        if len(calls) == 5:
            raise SystemExit
        return tally(bench, *arguments)

    monkeypatch.setattr(scan, "_FEWEST_BYTES_A_STEP", 200)
    monkeypatch.setattr(scan, "_SECONDS_BETWEEN_SAVES", seconds)
    monkeypatch.setattr(TextBench, "tally", dying)
    lab = Lab(model=tiny)
    with pytest.raises(SystemExit):
        lab.scan(corpus)
    Workspace().store.queue.release(0, died=True)
    lab.scan(corpus)
    assert calls[5] == calls[0 if seconds else 4]
    check_examples(lab.inspect("1:7").summary, PlainModel(tiny, False), TEXTS, 1, 7)


@pytest.mark.slow
def test_a_scan_survives_kill_9(tiny, tmp_path):
    texts = [f"{text} {number}" for number in range(300) for text in TEXTS]
    (file := tmp_path / "long.txt").write_text("\n".join(texts))
    workspace = Workspace()
    try:
        command("scan", file, "--model", tiny, "--detach")
        until(lambda: workspace.store.runs.get(1).done > 1)
        [worker] = workspace.store.workers.living()
        os.kill(worker.pid, signal.SIGKILL)
        until(lambda: not workspace.store.workers.living())
        assert workspace.store.runs.get(1).state != "done"
        finished = json.loads(command("scan", file, "--model", tiny, "--json").stdout)
    finally:
        workspace.supervisor.stop()
    read = PlainModel(tiny, False).tokenizer(texts, add_special_tokens=False)["input_ids"]
    assert (finished["run"], finished["tokens"]) == (1, sum(map(len, read)))


def test_a_long_text_is_read_whole_in_windows(inline_worker, tiny, tmp_path):
    (file := tmp_path / "long.txt").write_text("the capital " * 100 + "paris")
    lab = Lab(model=tiny)
    assert lab.scan(file).summary["tokens"] == 201
    assert sum(each["text"].endswith("paris") for each in lab.inspect("1:1").summary["examples"]) == 1
    with pytest.raises(KattrError, match="at most 64"):
        lab.activations(file.read_text(), "1:1")


def test_a_causal_model_reads_a_long_text_with_its_context(inline_worker, tmp_path):
    folder = save_byte_level(tmp_path / "model", "gpt2", True, max_position_embeddings=512)
    (file := tmp_path / "long.txt").write_text(text := " ".join(TEXTS))
    values = PlainModel(folder, True).counted(text)[0][:, 1, 7]
    lab = Lab(model=folder)
    assert lab.scan(file).summary["tokens"] == len(values) > 256
    found = lab.inspect("1:7").summary
    expected = {"lowest": values.min(), "highest": values.max(), "mean": values.mean()}
    assert {name: found["spread"][name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert found["examples"][0]["activation"] == pytest.approx(values.max(), abs=1e-4)


@pytest.mark.parametrize("starts", [False, True])
def test_past_the_models_limit_each_token_counts_once_and_none_stands_first(tmp_path, starts):
    tokeniser = Checkpoint(save_byte_level(tmp_path / "model", "gpt2", True, starts), None).tokeniser
    text = " ".join(TEXTS)
    first, *later = passages = tokeniser.passages(text)
    counted = [token for each in passages for token in each.token_ids[each.own]]
    assert counted == tokeniser.pretrained(text).input_ids[1:]
    assert first.own.start == 1 and len(later) > 3 and all(each.own.start >= 15 for each in later)
    assert max(len(each.token_ids) for each in passages) == MAX_LENGTH


@pytest.mark.real_model
def test_a_real_scan_has_no_spike_where_the_text_has_none(inline_worker, tmp_path):
    (file := tmp_path / "long.txt").write_text(text := " ".join(TEXTS))
    values = PlainModel("distilgpt2", True).watched(text)[0][:, 1, 666]
    assert values[0] > 30 and abs(values[128]) < 1
    lab = Lab(model="distilgpt2")
    lab.scan(file)
    found = lab.inspect("L1:666").summary
    for highest in (found["spread"]["highest"], found["examples"][0]["activation"]):
        assert highest == pytest.approx(values[1:].max(), abs=1e-3)
    assert "The" not in lab.activations(TEXTS[0], "L1:666").headline


def test_a_scan_that_yields_to_other_jobs_reads_each_text_once(inline_worker, tiny, corpus, monkeypatch):
    tally, starts = TextBench.tally, []

    def noting(bench, corpus, start, stop):
        starts.append(start)
        return tally(bench, corpus, start, stop)

    monkeypatch.setattr(scan, "_FEWEST_BYTES_A_STEP", 200)
    monkeypatch.setattr(TextBench, "tally", noting)
    monkeypatch.setattr(Executor, "_should_yield", lambda jobs, run: True)
    Lab(model=tiny).scan(corpus)
    assert len(starts) == len(set(starts)) > 5


def test_what_is_missing_is_named(kattr):
    assert "'kattr scan'" in kattr("select", code=2).stderr
    assert "'kattr scan' reads the workspace's own prompts" in kattr("inspect", "1:1").stderr
    assert kattr("scan", "--json").json["texts"] > 100
    assert "one group" in kattr("select", code=2).stderr
    kattr("scan", "france-en", "cow-en")
    assert "other texts" in kattr("select", "--test", "cow-en", code=2).stderr
    assert "no file" in kattr("scan", "absent.txt", code=2).stderr


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", b"One.\ncaf\xe9", "UTF-8"),
        ("a.txt", b"a" * 100_001, "100,000"),
        ("a.txt", b"\n\n", "no text"),
        ("a.txt", b'{"text": "One."}\n', ".jsonl"),
        ("a.txt", b"The capital is Paris.\n" * 10_000, "at most"),
        ("a.xlsx", b"text\nOne.", "a text to a line"),
        ("a.jsonl", b'{"sentence": "One."}', "keys are sentence"),
        ("a.jsonl", b'{"text": "a", "group": "x"}\n{"text": "b"}', "no 'group'"),
        ("a.jsonl", b"".join(b'{"text": "a", "group": %d}\n' % n for n in range(65)), "64 groups"),
    ],
    ids=range(9),
)
def test_bad_files_are_refused_and_leave_nothing(kattr, home, tmp_path, monkeypatch, name, content, said):
    monkeypatch.setattr("kattr.prompts.texts.LARGEST_CORPUS", 200_000)
    (tmp_path / name).write_bytes(content)
    assert said in kattr("scan", tmp_path / name, code=2).stderr
    assert not [*home.glob("scans/*")] and not kattr("history", "--json").json["runs"]


@pytest.mark.parametrize(("limit", "said"), [("LARGEST_FILE", "b.txt.gz: its content"), ("LARGEST_CORPUS", "at most")])
def test_files_past_a_limit_are_refused_before_any_is_read(kattr, tmp_path, monkeypatch, limit, said):
    monkeypatch.setattr(f"kattr.prompts.texts.{limit}", 2000)
    (tmp_path / "a.txt").write_bytes(b"This is not UTF-8: \xe9")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"One.\n" * 401))
    assert said in kattr("scan", tmp_path / "a.txt", tmp_path / "b.txt.gz", code=2).stderr


def test_the_limit_is_on_the_texts_and_not_on_their_copy(kattr, tmp_path, monkeypatch):
    monkeypatch.setattr("kattr.prompts.texts.LARGEST_CORPUS", 100)
    (tmp_path / "a.txt").write_text("One.\n" * 20)
    assert kattr("scan", tmp_path / "a.txt", "--json").json["texts"] == 20
    assert "at most" in kattr("scan", "france-en", code=2).stderr


def test_a_larger_corpus_takes_more_steps_and_not_longer_ones(kattr, corpus, monkeypatch):
    for name, value in (("_STEPS", 2), ("_FEWEST_BYTES_A_STEP", 10), ("_MOST_BYTES_A_STEP", 100)):
        monkeypatch.setattr(scan, name, value)
    lab = Lab()
    run = lab.runs.get(kattr("scan", corpus, "--json").json["run"])
    assert run.total == math.ceil(lab.runs.spec(run).corpus.size / 100) > 2


def test_examples_are_found_again_far_into_a_corpus(pair, corpus, monkeypatch):
    far = 2**34 + 1
    texts = ScanFiles.texts

    def moved(files, corpus, start, stop):
        return ((far + offset, *rest) for offset, *rest in texts(files, corpus, start % far, stop % far))

    monkeypatch.setattr(ScanFiles, "texts", moved)
    lab, plain = pair
    lab.scan(corpus)
    check_examples(lab.inspect("2:5").summary, plain, TEXTS, 2, 5)


def test_a_scans_files_last_as_long_as_its_run(kattr, home, corpus):
    run = kattr("scan", corpus, "--json").json["run"]
    corpus.unlink()
    kattr("gc", "--yes")
    assert len(kattr("inspect", "1:1", "--json").json["examples"]) == 8
    kattr("history", "rm", run)
    kattr("gc", "--yes")
    assert not [*home.glob("scans/*")] and kattr("inspect", "1:1", "--json").json["examples"] == []


def test_a_damaged_tally_is_made_again(kattr, home, corpus):
    first = kattr("scan", corpus, "--json").json
    assert kattr("scan", corpus, "--json").json["run"] == first["run"]
    next(home.glob("scans/*.npz")).write_bytes(b"PK")
    assert kattr("scan", corpus, "--json").json["rows"] == first["rows"]
    assert kattr("inspect", "1:1", "--json").json["examples"]


def test_text_stays_text_and_reports_travel(kattr, tiny_gpt, tmp_path):
    hostile = "=[bold]$\\x{<script>\x1b[2J$"
    file = write_groups(tmp_path / "odd.jsonl", {"=[red]$\\y$<b>": [f"{hostile} a"], "plain": ["The capital"]})
    other = write_groups(tmp_path / "other.jsonl", {"=[red]$\\y$<b>": [f"{hostile} b"], "plain": ["The city"]})
    steer = ("generate", hostile.replace("\x1b", ""), "--neuron", "1:1", "--scale", "0,9", "--tokens", 3, "--limit", 2)
    typed = ("activations", hostile.replace("\x1b", ""), "--neuron", "1:1")
    for number, asked in enumerate([("scan", file), ("inspect", "1:1"), ("select", "--test", other), steer, typed], 1):
        assert "\x1b[2J" not in kattr(*asked, model=tiny_gpt).stdout
        if asked[0] in ("scan", "select", "generate"):
            kattr("history", "show", number, "--out", tmp_path / "out.svg")
            assert "<script>" not in (tmp_path / "out.svg").read_text()
        kattr("history", "show", number, "--out", tmp_path / "out.csv")
        assert not any(
            cell.startswith("=") for cell in (tmp_path / "out.csv").read_text().replace("\n", ",").split(",")
        )
    kattr("history", "export", 1, 2, 3, 4, 5, tmp_path / "all.kattr")
    elsewhere = ("--workspace", tmp_path / "elsewhere")
    kattr("history", "import", tmp_path / "all.kattr", *elsewhere)
    for number in range(1, 6):
        ours, theirs = (kattr("history", "show", number, "--json", *where).json for where in ((), elsewhere))
        without_texts = {key: chart for key, chart in ours["charts"].items() if key not in ("examples", "lowest")}
        assert without_texts == theirs["charts"] != {}
    assert "Scan them again" in kattr("history", "again", 1, *elsewhere, code=2).stderr


@pytest.mark.real_model
def test_gpt2s_neuron_has_its_published_values(inline_worker):
    powers = ", ".join(str(10**power) for power in range(8))
    text = f"<|endoftext|>The following is a list of powers of 10: {powers}"
    values = [row["activation"] for row in Lab(model="gpt2").activations(text, "9.652").rows]
    assert values[13:20:2] == pytest.approx([1.5936, 2.5117, 2.5197, 3.0765], abs=2e-4)


def test_texts_that_are_scanned_again_are_the_latest(inline_worker, tiny, monkeypatch):
    lab = Lab(model=tiny)
    lab.scan("france-en")
    lab.scan("cow-en")
    monkeypatch.setattr(TextBench, "tally", None)  # it needs no pass
    assert lab.scan("france-en").run == lab.scan("france-en").run
    assert {each["group"] for each in lab.inspect("2:5").summary["examples"]} == {"france-en"}


def test_files_of_one_name_are_groups_apart_and_an_unknown_script_is_named(kattr, tmp_path):
    for language, text in (("en", "the capital of france"), ("xx", "ᚠ ᚢ france")):
        (tmp_path / f"europarl.{language}").write_text(text)
    files = sorted(tmp_path.glob("europarl.*"))
    found = kattr("scan", *files, "--json").json
    assert [row["group"] for row in found["rows"]] == ["europarl.en", "europarl.xx"]
    assert found["notes"] == ["The model reads many tokens as unknown in europarl.xx (67%)."]
    assert found["notes"][0] in kattr("select").stderr
    assert "has no field 'language'" in kattr("scan", *files, "--by", "language", code=2).stderr
    (tmp_path / "late.jsonl").write_text('{"text": "a"}\n{"text": "b", "lang": "fr"}')
    assert "line 2" in kattr("scan", tmp_path / "late.jsonl", code=2).stderr


def test_a_typed_texts_peak_is_not_an_added_token(inline_worker, tiny, monkeypatch):
    monkeypatch.setattr(TextBench, "activations", lambda *_: [9.0, 1.0, 2.0, 9.0])
    assert "highest on “france”" in repr(Lab(model=tiny).activations("paris france", "2:5"))


def test_the_copy_that_a_killed_scan_left_is_collected_once_it_is_old(workspace):
    (workspace.store.folder / "scans").mkdir()
    draft = workspace.store.folder / "scans" / f"{32 * 'c'}.part"
    draft.write_text("text")
    assert workspace.store.scans.unused() == {}
    os.utime(draft, (0, 0))
    assert workspace.store.scans.unused() == {draft: 4}
