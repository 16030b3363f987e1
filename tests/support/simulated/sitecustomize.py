"""With this folder on PYTHONPATH, every process that a test starts gets the stand-ins that its environment names."""

import json
import os
import sys

if "SIMULATED_HOST" in os.environ:
    import file_systems

    file_systems.install(os.environ["SIMULATED_HOST"], os.environ.get("SIMULATED_LOCKS", ""))

if "SIMULATED_GPU" in os.environ and any(word.startswith("kattr.engine.worker") for word in sys.orig_argv):
    import gpu

    simulation = gpu.Simulation(**json.loads(os.environ["SIMULATED_GPU"]))
    simulation.__enter__()

if "SIMULATED_FREE_MEMORY" in os.environ:
    from kattr.engine.machine import limits

    limits.free_memory = lambda: int(os.environ["SIMULATED_FREE_MEMORY"])
