"""A really full disk: a small file system of the test's own, in a mount namespace."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.processes import command, until

PROMPTS = 600


class Disk:
    def __init__(self, holder, folder):
        self._within = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self._workspace = folder / "workspace"
        self._seen_from_here = Path(f"/proc/{holder.pid}/root{folder}")

    def kattr(self, *arguments, code=0):
        return command(*arguments, "--workspace", self._workspace, code=code, within=self._within)

    def json(self, *arguments):
        return json.loads(self.kattr(*arguments, "--json").stdout)

    def fill(self, but=0):
        with suppress(OSError), (self._seen_from_here / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        assert self.free() == 0
        self.make_room(but)

    def make_room(self, size=None):
        with (self._seen_from_here / "filler").open("ab") as filler:
            filler.truncate(0 if size is None else filler.tell() - size)

    def free(self):
        return shutil.disk_usage(self._seen_from_here).free


@pytest.fixture
def disk(tmp_path):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs Linux's unshare and nsenter")
    folder = tmp_path / "disk"
    folder.mkdir()
    script = 'mount -t tmpfs -o size=24m small "$0" && echo mounted && exec cat'
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no user mount a file system")
        small = Disk(holder, folder)
        rows = [f"The capital of {' '.join(str(number))} is [MASK].,Paris" for number in range(PROMPTS)]
        (tmp_path / "long.csv").write_text("\n".join(["prompt,target", *rows]))
        small.kattr("sets", "import", tmp_path / "long.csv")
        yield small
        small.kattr("worker", "stop")


def test_a_run_fails_and_is_retried_in_vain_and_then_with_room(disk, tiny):
    disk.fill(but=1_500_000)
    said = disk.kattr("run", "long", "--model", tiny, code=2).stderr
    assert "Free some space" in said and "what was stored is safe" in said
    [run] = disk.json("status")["runs"]
    assert run["state"] == "failed" and 0 < run["computed"] < PROMPTS

    disk.fill()
    assert len(disk.json("worker", "stop")["stopped"]) == 1
    disk.fill()
    # Whether this one small change fits depends on what room the write-ahead log has left.
    said = disk.kattr("retry", 1, code=None).stderr + disk.kattr("wait", 1, code=2).stderr
    assert "Free some space" in said
    disk.make_room()
    disk.kattr("retry", 1)
    finished = disk.json("wait", 1)
    assert (finished["state"], finished["computed"], finished["failed"]) == ("done", PROMPTS, 0)


def test_cancel_and_gc_work_with_no_byte_free(disk, tiny):
    disk.kattr("run", "long", "--model", tiny, "--rule", "gauss:1")
    disk.kattr("run", "agreement", "--model", tiny, "--rule", "gauss:150", "--detach")
    until(lambda: any(run["run"] == 2 and run["computed"] for run in disk.json("status")["runs"]))
    disk.kattr("worker", "stop")
    for arguments in (["cancel", 2], ["history", "rm", 1], ["gc", "--yes", "--runs-only"]):
        disk.fill()
        printed = disk.json(*arguments)
    assert printed["results"] == PROMPTS and printed["freed_bytes"] > 500_000
    assert [run["state"] for run in disk.json("history")["runs"]] == ["cancelled"]
    disk.make_room()
    assert disk.json("run", "france-en", "--model", tiny)["computed"] == 8
