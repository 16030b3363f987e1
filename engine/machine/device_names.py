"""The devices that can be asked for."""

from importlib.util import find_spec

from kattr.prompts.errors import KattrError

# A device that begins with this is a Ray cluster's address.
RAY_PREFIX = "ray:"


# The device of a run that computes in the Python process which asked for it, on a model that it holds.
IN_PROCESS = "in process"


def checked_device(device: str) -> str:
    if device.startswith(RAY_PREFIX) and device.removeprefix(RAY_PREFIX).strip():
        if not find_spec("ray"):
            raise KattrError("Running on a cluster needs Ray. Install kattr with its extra: pip install 'kattr[ray]'.")
        return device
    kind, colon, index = device.strip().lower().partition(":")
    if (kind in ("auto", "cpu", "cuda", "all") and not colon) or (kind == "cuda" and index.isdecimal()):
        return f"cuda:{int(index)}" if colon else kind
    raise KattrError(f"The device is '{device}'; use auto, cpu, cuda, cuda:N or all.")
