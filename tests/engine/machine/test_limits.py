"""A job's memory and cores, read from copies of what each version of cgroups shows."""

import pytest

from kattr.engine.machine import limits
from kattr.engine.worker.resolving import resolve_device

MB = 10**6
SECOND_VERSION = {
    "cgroup": "0::/slurm/job_7/step_0\n",
    "slurm/job_7/memory.max": 900 * MB,
    "slurm/job_7/memory.current": 700 * MB,
    "slurm/job_7/memory.stat": f"anon {200 * MB}\nactive_file {100 * MB}\ninactive_file {400 * MB}\n",
    "slurm/job_7/cpu.max": "150000 100000",
    "slurm/job_7/step_0/memory.max": "max",
    "slurm/job_7/step_0/cpu.max": "max 100000",
}
FIRST_VERSION = {
    "cgroup": "4:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/\n",
    "memory/slurm/job_7/memory.limit_in_bytes": 900 * MB,
    "memory/slurm/job_7/memory.usage_in_bytes": 700 * MB,
    "memory/slurm/job_7/memory.stat": f"inactive_file 0\ntotal_inactive_file {500 * MB}\n",
    "cpu/slurm/job_7/cpu.cfs_quota_us": 150000,
    "cpu/slurm/job_7/cpu.cfs_period_us": 100000,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
}


@pytest.fixture
def in_job(tmp_path, monkeypatch):
    def entering(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))
        monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "cgroup")
        monkeypatch.setattr(limits, "_GROUPS", tmp_path)
        monkeypatch.setattr(limits, "allowed_cores", lambda: set(range(64)))

    return entering


@pytest.mark.parametrize("files", [SECOND_VERSION, FIRST_VERSION])
def test_a_jobs_limits_count_and_its_file_cache_is_free(in_job, files):
    in_job(files)
    assert (limits.total_memory(), limits.usable_cores()) == (900 * MB, 1)
    assert resolve_device("cpu").free_bytes() == 700 * MB


def test_with_no_limit_the_machines_own_count(in_job):
    in_job({"cgroup": "0::/\n"})
    assert limits.total_memory() > 900 * MB and limits.usable_cores() == 64


def test_a_model_beyond_the_jobs_memory_is_refused(in_job, score):
    in_job(SECOND_VERSION | {"slurm/job_7/memory.max": 200 * MB + 1000})
    run, _ = score(("It is [MASK].", "Paris"))
    assert run.state == "failed" and "needs" in run.error
