"""Describes a run's progress in words, for both the app and the commands."""

from collections.abc import Sequence

from kattr.engine.records.estimates import Estimate
from kattr.engine.records.runs import Run
from kattr.engine.records.workers import Worker, preparing_worker
from kattr.prompts.display import counted, size_text
from kattr_tui.text import duration


def fraction_done(run: Run, workers: Sequence[Worker]) -> float:
    worker = preparing_worker(run, workers)
    return worker.progress if worker and worker.progress is not None else run.done / run.total


def describe(run: Run, workers: Sequence[Worker]) -> str:
    if run.error:
        return f"{run.state}: {run.error}"
    if worker := preparing_worker(run, workers):
        return "starting the worker…" if worker.activity == "starting" else f"{worker.activity}…"
    if run.active and not any(worker.takes(run) for worker in workers):
        return "waiting for a worker"
    device = run.environment.get("device")
    if run.job:
        return f"{run.state} on {device}" if device else run.state
    parts = [] if run.state == "running" and run.rate else [run.state]
    if run.failed:
        parts.append(f"{run.failed:,} failed")
    if device:
        parts.append(f"on {device}")
    if run.seconds_left is not None:
        parts.append(f"{duration(run.seconds_left)} left")
    if run.rate:
        parts.append(f"{run.rate:.{2 if run.rate < 1 else 1}f} prompts/s")
    if run.cached:
        parts.append(f"{run.cached:,} cached")
    if run.skipped:
        parts.append(f"{run.skipped:,} skipped")
    return " · ".join(parts)


def device_text(run: Run) -> str:
    """Returns the run's device and hardware, or "" if no worker took the run, as when all of it was cached."""
    environment = run.environment
    return f"{environment['device']} ({environment.get('hardware', '')})" if "device" in environment else ""


def describe_estimate(expected: Estimate) -> str:
    if not expected.prompts:
        return "nothing left to score."
    room = "but only" if expected.disk_bytes > expected.free_bytes else "with"
    sparse = "" if expected.dense else " It keeps each prompt's top neurons only."
    guess = "" if expected.shape_known else " The size is a guess too, since the model's config could not be read."
    return (
        f"{counted(expected.prompts, 'prompt')} to score: {describe_time(expected)} "
        f"and {size_text(expected.disk_bytes)} of disk, {room} {size_text(expected.free_bytes)} free.{guess}{sparse}"
    )


def describe_time(expected: Estimate) -> str:
    model = "a model of this size" if expected.shape_known else "BERT-base"
    basis = "from earlier runs here" if expected.measured else f"a guess for {model} on two CPU cores"
    return f"about {duration(expected.seconds)} ({basis})"


def describe_memory(expected: Estimate) -> str:
    """Returns a sentence to follow another, or "" if the job has no estimate of its memory."""
    if not expected.memory_bytes:
        return ""
    return f" Beside the weights it needs {size_text(expected.memory_bytes)} of memory for one prompt at a time."


def describe_quick(expected: Estimate) -> str:
    """Says how long the quick rule would take. The estimate must have `quick_seconds`."""
    assert expected.quick_seconds is not None
    cost = f"would take about {duration(expected.quick_seconds)}" if expected.quick_seconds else "has these already"
    return f"For screening, the quick rule {cost}. Its scores are approximate."
