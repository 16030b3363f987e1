"""The progress bar and the warnings that a Lab shows while it works."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from kattr.engine.records.runs import Run
from kattr.engine.records.workers import preparing_worker
from kattr.prompts.display import printable
from kattr.store.store import Store


def has_audience() -> bool:
    """Whether this is a terminal or a notebook, and not a log."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_bar(store: Store, shown: bool) -> Iterator[Callable[[Run], None]]:
    if not shown:
        yield lambda run: None
        return
    with tqdm(desc="kattr", unit="", leave=False, delay=1) as bar:

        def show(run: Run) -> None:
            worker = preparing_worker(run, store.workers.living())
            bar.total = run.total
            bar.set_description_str(printable(worker.activity if worker else run.title or "kattr"), refresh=False)
            bar.update(run.done - bar.n)

        yield show


def warn(message: str) -> None:
    """Issues a warning that points at the user's own line, not at one of kattr's."""
    frame = sys._getframe()  # noqa: SLF001
    depth = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("kattr.engine."):
        frame = frame.f_back
        depth += 1
    warnings.warn(message, stacklevel=depth)
