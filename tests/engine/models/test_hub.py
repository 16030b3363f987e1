"""Model downloads and their faults, from a stand-in for the hub on loopback."""

import hashlib
import json
import os
import shutil
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
from huggingface_hub import hf_hub_download

from kattr.engine.models import hub
from kattr.engine.records.models import Model
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.errors import KattrError
from tests.support.adapters import PROMPT, save_adapter
from tests.support.configs import LLAMA_8B
from tests.support.processes import command
from tests.support.tiny import save_byte_level

COMMIT = "a" * 40
PIECE = 10_000_000
REFUSALS = {"misspelt": (404, "RepoNotFound"), "gated": (401, "GatedRepo")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        parts = self.path.partition("?")[0].split("/")
        revision = unquote(parts[4]) if "resolve" in parts else "main"
        commit = self.server.refs.get(revision, revision)
        files = self.server.commits.get(commit, self.server.files if commit == COMMIT else None)
        content = (files or {}).get(parts[-1]) if "resolve" in parts else None
        missing = "RevisionNotFound" if files is None else "EntryNotFound"
        status, problem = REFUSALS.get(parts[2], (404, missing) if content is None else (200, None))
        content = b"" if problem else content
        self.send_response(status)
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest(), "Content-Length": len(content)}
        for key, value in (headers | ({"X-Error-Code": problem} if problem else {})).items():
            self.send_header(key, value)
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        if self.server.cuts_weights and self.path.endswith(".safetensors"):
            content = content[: len(content) // 2]
        for start in range(0, len(content), PIECE):
            self.wfile.write(content[start : start + PIECE])
            time.sleep(0.35 * (len(content) > PIECE))  # longer than the interval between progress reports

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as serving:
        serving.address, serving.cuts_weights = f"http://127.0.0.1:{serving.server_port}", False
        serving.files, serving.refs, serving.commits = {}, {"main": COMMIT}, {}
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield serving
        serving.shutdown()


def test_an_estimate_fetches_a_models_config_and_nothing_else(server, tmp_path, monkeypatch):
    server.files = {"config.json": json.dumps(LLAMA_8B).encode(), "model.safetensors": b"weights"}
    for name, value in {"HF_ENDPOINT": server.address, "HF_HUB_CACHE": tmp_path, "NO_PROXY": "127.0.0.1"}.items():
        monkeypatch.setenv(name, str(value))
    expected = json.loads(command("run", "france-en", "--model", "owner/large", "--estimate", "--json").stdout)
    assert expected["shape_known"] and expected["disk_bytes"] > 8 * 4 * 32 * 14_336
    assert [file.name for file in tmp_path.glob("models--*/snapshots/*/*")] == ["config.json"]


def test_a_download_reports_its_progress_even_with_the_hubs_bars_off(server, tmp_path, monkeypatch):
    server.files, reports = {"config.json": b"{}", "pytorch_model.bin": bytes(30_000_000)}, []
    monkeypatch.setattr(hub, "hf_hub_download", partial(hf_hub_download, endpoint=server.address, cache_dir=tmp_path))
    monkeypatch.setattr(sys.modules["huggingface_hub.utils.tqdm"], "HF_HUB_DISABLE_PROGRESS_BARS", True)
    hub.download_weights("owner/model", hub.resolve_commit("owner/model"), lambda *report: reports.append(report))
    assert any(fraction and fraction < 1 for _, fraction in reports)
    assert reports[-1] == ("downloading 30 of 30 MB", 1)


def test_shards_count_towards_one_total(server, tmp_path, monkeypatch):
    shards = {f"model-{number}.safetensors": bytes([number]) * 2_000_000 for number in (1, 2)}
    index = {"metadata": {"total_size": 4_000_000}, "weight_map": dict(zip("ab", shards, strict=True))}
    server.files, reports = shards | {"model.safetensors.index.json": json.dumps(index).encode()}, []
    monkeypatch.setattr(hub, "hf_hub_download", partial(hf_hub_download, endpoint=server.address, cache_dir=tmp_path))
    hub.download_weights("owner/model", COMMIT, lambda *report: reports.append(report))
    assert ("downloading 2 of 4 MB", 0.5) in reports and reports[-1] == ("downloading 4 of 4 MB", 1)
    assert all(" of 4 MB" in text for text, _ in reports[1:])


def test_offline_a_model_that_was_cached_by_commit_alone_is_found(server, tmp_path, monkeypatch):
    server.files = {"config.json": b"{}"}
    hf_hub_download("owner/model", "config.json", revision=COMMIT, endpoint=server.address, cache_dir=tmp_path)
    monkeypatch.setattr(hub, "hf_hub_download", partial(hf_hub_download, local_files_only=True, cache_dir=tmp_path))
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert hub.resolve_commit("owner/model") == COMMIT
    snapshots = tmp_path / "models--owner--model/snapshots"
    shutil.copytree(snapshots / COMMIT, snapshots / ("b" * 40))
    with pytest.raises(KattrError, match="2 commits"):
        hub.resolve_commit("owner/model")


def test_a_run_gets_its_callers_hub_settings_and_not_an_older_workers(server, tiny, tmp_path):
    server.files = {file.name: file.read_bytes() for file in Path(tiny).iterdir()}
    online = {"HF_ENDPOINT": server.address, "HF_HUB_CACHE": "relative", "NO_PROXY": "127.0.0.1"}
    run = ("run", "france-en", "--model", "owner/tiny")
    try:
        offline = os.environ | online | {"HF_HUB_OFFLINE": "1"}
        assert "it is not cached" in command(*run, code=2, env=offline, cwd=tmp_path).stderr
        assert "8 computed" in command(*run, env=os.environ | online, cwd=tmp_path).stdout
        assert (tmp_path / "relative/models--owner--tiny").is_dir()
    finally:
        Workspace().supervisor.stop()


def test_a_real_worker_meets_each_fault_of_the_hub(server, tiny, tmp_path, monkeypatch):
    server.files = {file.name: file.read_bytes() for file in Path(tiny).iterdir()}
    for name, value in {
        "HF_ENDPOINT": server.address,
        "HF_HUB_CACHE": tmp_path / "cache",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))

    def run(model, code, *options):
        return command("run", "france-en", "--model", f"owner/{model}", "--json", *options, code=code)

    try:
        assert "No model 'owner/misspelt'" in run("misspelt", 2).stderr
        assert "is gated. Accept its terms" in run("gated", 2).stderr
        server.files["adapter_config.json"] = b"{}"
        assert "holds a LoRA or other adapter" in run("tuned", 2).stderr
        del server.files["adapter_config.json"]
        server.cuts_weights = True
        assert "Could not download 'owner/tiny'" in run("tiny", 2).stderr
        server.cuts_weights = False
        assert json.loads(run("tiny", 0).stdout)["computed"] == 8

        command("worker", "stop")
        server.shutdown()
        server.server_close()
        fresh = ("--workspace", tmp_path / "fresh")
        assert json.loads(run("tiny", 0, *fresh).stdout)["computed"] == 8
        assert "Retrying" not in (tmp_path / "fresh/worker.log").read_text()
        assert "it is not cached" in run("other", 2, *fresh).stderr
    finally:
        for folder in (None, tmp_path / "fresh"):
            Workspace(folder).supervisor.stop()


def test_two_names_for_one_commit_find_each_others_scores(workspace, monkeypatch):
    model = Model(f"hub:{COMMIT}", "gpt2", COMMIT, "gpt2", True, 12, 3072)
    workspace.store.models.bind_name(model, "")
    scope = workspace.store.models.ensure_scope(model, Settings().text)
    commits = {"openai-community/gpt2": COMMIT, "someone/gpt2": "b" * 40}
    monkeypatch.setattr(hub, "current_commit", commits.pop)  # which fails if it is asked twice, or about another
    for _ in range(2):
        assert workspace.scope(Settings("openai-community/gpt2")) == scope.named("openai-community/gpt2")
        assert workspace.scope(Settings("someone/gpt2")) is workspace.scope(Settings("distilgpt2")) is None


def files_of(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_revisions_an_adapter_and_pinning_afresh(server, tmp_path, monkeypatch):
    early, late, tuned = "b" * 40, "c" * 40, "d" * 40
    for commit, spread in ((early, 0.2), (late, 0.3)):
        server.commits[commit] = files_of(save_byte_level(tmp_path / commit, "llama", True, initializer_range=spread))
    wanted = save_adapter(tmp_path / "tuned", str(tmp_path / early))
    config = json.loads((tmp_path / "tuned/adapter_config.json").read_text())
    config |= {"base_model_name_or_path": "owner/tiny", "revision": "step10"}
    server.commits[tuned] = files_of(tmp_path / "tuned") | {"adapter_config.json": json.dumps(config).encode()}
    server.refs = {"main": early, "step10": early, "refs/pr/1": late, "lora": tuned}
    for name, value in {
        "HF_ENDPOINT": server.address,
        "HF_HUB_CACHE": tmp_path / "cache",
        "NO_PROXY": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, str(value))

    def scored(name):
        found = command("attribute", PROMPT, "--target", "Paris", "--model", f"owner/{name}", "--json").stdout
        return json.loads(found)["probability"], json.loads(found)["cached"]

    try:
        command("edit", "erase", "gone", "france-en", "--p", 0, "--model", "owner/tiny")
        first, _ = scored("tiny")
        second, _ = scored("tiny@refs/pr/1")
        assert first != second and scored("tiny@step10") == (first, True) and scored(f"tiny@{late}") == (second, True)
        assert scored("adapter@lora") == (pytest.approx(wanted, rel=1e-4), False)
        refused = command("run", "france-en", "--model", "owner/tiny@nope", code=2)
        assert "no branch, tag or commit 'nope'" in refused.stderr

        server.refs["main"] = late
        assert scored("tiny") == (first, True)
        assert f"under owner/tiny@{early}" in command("models", "pin", "owner/tiny").stdout
        assert (scored("tiny"), scored(f"tiny@{early}")) == ((second, True), (first, True))
        command("run", "germany-en", "--model", "edit:gone")  # still on the commit that it was made of
    finally:
        Workspace().supervisor.stop()
