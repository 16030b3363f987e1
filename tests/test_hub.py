"""Model downloads and their faults, from a stand-in for the hub on loopback."""

import hashlib
import json
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from kattr.engine.models import hub
from kattr.engine.workspace import Workspace
from tests.processes import command

COMMIT = "a" * 40
PIECE = 10_000_000
REFUSALS = {"misspelt": (404, "RepoNotFound"), "gated": (401, "GatedRepo")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        parts = self.path.partition("?")[0].split("/")
        content = self.server.files.get(parts[-1]) if "resolve" in parts else None
        status, problem = REFUSALS.get(parts[2], (404, "EntryNotFound") if content is None else (200, None))
        content = b"" if problem else content
        self.send_response(status)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest(), "Content-Length": len(content)}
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
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield serving
        serving.shutdown()


def test_a_download_reports_its_progress_even_with_the_hubs_bars_off(server, tmp_path, monkeypatch):
    server.files, reports = {"config.json": b"{}", "pytorch_model.bin": bytes(30_000_000)}, []
    monkeypatch.setattr(hub, "hf_hub_download", partial(hf_hub_download, endpoint=server.address, cache_dir=tmp_path))
    monkeypatch.setattr(sys.modules["huggingface_hub.utils.tqdm"], "HF_HUB_DISABLE_PROGRESS_BARS", True)
    hub.download_weights("owner/model", hub.resolve_commit("owner/model"), lambda *report: reports.append(report))
    assert any(fraction and fraction < 1 for _, fraction in reports)
    assert reports[-1] == ("downloading 30 of 30 MB", 1)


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
        server.cuts_weights = True
        assert "Could not download 'owner/tiny'" in run("tiny", 2).stderr
        server.cuts_weights = False
        assert json.loads(run("tiny", 0).stdout)["computed"] == 8

        command("worker", "stop")
        server.shutdown()
        server.server_close()
        fresh = ("--workspace", tmp_path / "fresh")
        assert json.loads(run("tiny", 0, *fresh).stdout)["computed"] == 8
        assert "it is not cached" in run("other", 2, *fresh).stderr
    finally:
        for folder in (None, tmp_path / "fresh"):
            Workspace(folder).supervisor.stop()
