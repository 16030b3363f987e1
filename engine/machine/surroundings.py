"""What a worker inherits from the process that starts it: its GPUs, hub settings, limits and batch job.

A run goes only to a worker that was started in the same surroundings as the run was asked for. Their hash is the
`origin` of each.
"""

import hashlib
import json
import os
import re
import socket
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from kattr.engine.machine import limits
from kattr.engine.machine.identity import machine_id

_JOB_IDS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_DECISIVE = re.compile(
    r"(CUDA|HIP|HSA|HF|HUGGING_?FACE|TRANSFORMERS|PYTORCH|SSL_CERT)_.*|.*_(PROXY|NUM_THREADS|VISIBLE_DEVICES)"
    r"|GPU_DEVICE_ORDINAL|XDG_CACHE_HOME|PYTHONPATH|LD_LIBRARY_PATH",
    re.IGNORECASE,
)
_PATHS = ("HF_HOME", "HF_HUB_CACHE", "HF_XET_CACHE", "HF_TOKEN_PATH", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME")
_WORKER_DEFAULTS = {
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "TRANSFORMERS_VERBOSITY": "error",
}


def batch_job() -> str | None:
    """Returns the id of the scheduler's job that this process is part of, if any."""
    return next((os.environ[name] for name in _JOB_IDS if os.environ.get(name)), None)


def worker_environment() -> dict[str, str]:
    """Returns this process's environment with its paths made absolute, since a worker runs in another directory."""
    paths = {name: os.path.expandvars(os.environ[name]) for name in _PATHS if os.environ.get(name)}
    absolute = {name: str(Path(path).expanduser().absolute()) for name, path in paths.items()}
    return _WORKER_DEFAULTS | dict(os.environ) | absolute


def current_origin() -> str:
    variables = sorted(pair for pair in worker_environment().items() if _DECISIVE.fullmatch(pair[0]))
    described = [machine_id() or socket.gethostname(), batch_job(), variables, _fixed_for_this_process()]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


@cache
def _fixed_for_this_process() -> list[object]:
    try:
        torch_build = version("torch")
    except PackageNotFoundError:
        torch_build = ""
    return [sys.prefix, torch_build, sorted(limits.allowed_cores()), limits.usable_cores(), limits.total_memory()]
