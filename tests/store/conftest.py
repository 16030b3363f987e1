import tarfile

import huggingface_hub
import pytest

from tests.support.paths import FIXTURES


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / "format-2" / "hub.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
