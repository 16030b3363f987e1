import json
import os
import subprocess

import pytest
import torch

from kattr.engine.lab import health
from kattr.engine.worker.resolving import resolve_device
from kattr.prompts.errors import KattrError
from kattr_tui.config import config_path


def problems(checks):
    return {each["name"]: each["problem"] for each in checks if not each["ok"]}


@pytest.fixture
def box(tmp_path, monkeypatch):
    """A machine whose driver lists a GPU, and whose torch reports what the test says."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA A100, 470.82'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def with_torch(**report):
        probe = subprocess.CompletedProcess([], 0, json.dumps({"threads": 2, "gpus": []} | report), "")
        monkeypatch.setattr(health, "_run", lambda command: probe)

    return with_torch


@pytest.mark.parametrize(
    ("report", "name", "advice"),
    [
        ({"cuda": None}, "gpu", "built for the CPU alone"),
        ({"cuda": "13.0"}, "gpu", "too old for torch's CUDA 13.0"),
        ({"cuda": "13.0", "gpus": [{"error": "no kernel image is available"}]}, "cuda:0", "build that supports it"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_noticed(kattr, box, report, name, advice):
    box(**report)
    assert advice in problems(kattr("doctor", "--json", code=1).json["checks"])[name]


@pytest.mark.parametrize(("build", "advice"), [(None, "built for the CPU alone"), ("13.0", "too old for torch's CUDA")])
def test_a_run_says_why_it_is_on_the_cpu_of_a_gpu_box(kattr, box, monkeypatch, build, advice):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    said = kattr("run", "france-en").stderr
    assert "runs on the CPU, because torch cannot use the NVIDIA A100 (driver 470.82)" in said and advice in said
    assert "runs on the CPU" not in kattr("run", "germany-en", "--device", "cpu").stderr
    with pytest.raises(KattrError, match=advice):
        resolve_device("cuda")


def test_a_healthy_box_and_then_a_damaged_workspace_and_config(kattr, box, home, workspace):
    box(cuda="12.8", gpus=[{"name": "NVIDIA A100", "free": 79e9, "total": 80e9}])
    printed = kattr("doctor").stdout
    assert all(part in printed for part in ("torch 2.", "A100, 79 GB free", "memory", "disk", str(home)))
    workspace.store.db.all("PRAGMA wal_checkpoint(TRUNCATE)")
    page = workspace.store.db.value("SELECT rootpage FROM sqlite_master WHERE name = 'lookups_by_result'")
    size = workspace.store.db.value("PRAGMA page_size")
    with (home / "kattr.db").open("r+b") as file:
        file.seek(size * (page - 1))
        file.write(b"\xff" * size)
    config_path().write_text("theme = 'pink'")
    found = problems(kattr("doctor", "--json", code=1).json["checks"])
    assert "Restore it from a backup" in found["workspace"] and "no theme 'pink'" in found["config"]
