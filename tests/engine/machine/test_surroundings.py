"""What makes a host, or a worker's surroundings, another."""

import ctypes
import platform
import socket
from types import SimpleNamespace

import pytest

from kattr.engine.machine.identity import machine_id
from kattr.engine.machine.surroundings import current_origin
from kattr.prompts.errors import KattrError
from kattr.store import presence
from kattr.store.store import Store


@pytest.fixture
def mac(monkeypatch):
    def become(name, hardware):
        def gethostuuid(uuid, _wait):
            uuid.raw = hardware
            return 0

        machine_id.cache_clear()
        monkeypatch.setattr(socket, "gethostname", lambda: name)
        with monkeypatch.context() as patch:
            patch.setattr(platform, "system", lambda: "Darwin")
            patch.setattr(ctypes, "CDLL", lambda _name: SimpleNamespace(gethostuuid=gethostuuid))
            machine_id()

    monkeypatch.setattr(presence, "PATIENCE_SECONDS", 0)
    yield become
    machine_id.cache_clear()


def test_a_mac_keeps_its_workspace_and_its_workers_on_another_network(mac, home):
    mac("Annas-MacBook.local", b"one")
    first = Store(home)
    origin = current_origin()
    mac("dhcp-17.example.edu", b"one")
    first.preferences.set("written by", "the first")
    assert Store(home).preferences.get("written by") == "the first" and current_origin() == origin
    mac("Annas-MacBook.local", b"two")
    with pytest.raises(KattrError, match=r"in use on the host (Annas-MacBook\.local|dhcp-17\.example\.edu),"):
        Store(home)


@pytest.mark.parametrize(
    "name", ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"]
)
def test_other_cards_are_other_surroundings(monkeypatch, name):
    monkeypatch.setenv(name, "0")
    origin = current_origin()
    monkeypatch.setenv(name, "1")
    assert current_origin() != origin
