"""Model downloads, from a stand-in for the hub on loopback."""

import hashlib
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download

from kattr.engine.models import hub
from kattr.prompts.errors import KattrError

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "pytorch_model.bin": bytes(30_000_000)}
PIECE = 10_000_000


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        problem = "RepoNotFound" if "/misspelt/" in self.path else None if name in FILES else "EntryNotFound"
        self.send_response(404 if problem else 200)
        content = b"" if problem else FILES[name]
        headers = {
            "X-Repo-Commit": COMMIT,
            "ETag": hashlib.sha1(content).hexdigest(),
            "Content-Length": len(content),
            "X-Error-Code": problem,
        }
        for key, value in headers.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        for start in range(0, len(content), PIECE):
            self.wfile.write(content[start : start + PIECE])
            time.sleep(0.35)  # longer than the interval between progress reports


@pytest.fixture(autouse=True)
def local_hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        local = partial(hf_hub_download, endpoint=f"http://127.0.0.1:{server.server_port}", cache_dir=tmp_path)
        monkeypatch.setattr(hub, "hf_hub_download", local)
        yield
        server.shutdown()


def test_a_download_reports_its_progress_even_with_the_hubs_bars_off(monkeypatch):
    monkeypatch.setattr(sys.modules["huggingface_hub.utils.tqdm"], "HF_HUB_DISABLE_PROGRESS_BARS", True)
    reports = []
    hub.download_weights("owner/model", hub.resolve_commit("owner/model"), lambda *report: reports.append(report))
    assert any(fraction and fraction < 1 for _, fraction in reports)
    assert reports[-1] == ("downloading 30 of 30 MB", 1)


def test_a_misspelt_model_is_named():
    with pytest.raises(KattrError, match="No model 'misspelt'"):
        hub.resolve_commit("misspelt")
