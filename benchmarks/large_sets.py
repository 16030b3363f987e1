"""The real app, driven by keys, on a set of 250,000 prompts against one of 250."""

import asyncio
import tempfile
import time
from collections.abc import Callable

from kattr.engine import Lab
from kattr.engine.records.models import Model
from kattr.engine.scoring.settings import Settings
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item, make_set
from kattr_tui.app import KattrApp
from kattr_tui.session import Session
from kattr_tui.sets.prompts import PromptsPane


async def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        workspace, settings, times = Workspace(folder), Settings(), {}
        store = workspace.store
        items = [Item(f"The capital of country {n} is [MASK].", f"city {n}", subject=f"c{n}") for n in range(size)]
        store.sets.add([make_set("long", items)])
        # With a known model the app must also count what is scored.
        model = Model("random", settings.model, "", "bert", False, 12, 3072)
        store.models.bind_name(model, "")
        store.models.ensure_scope(model, settings.text)

        app, started = KattrApp(lambda owner: Session(owner, Lab(folder), settings, "auto")), time.perf_counter()
        async with app.run_test(size=(160, 45)) as pilot:

            async def step(name: str, keys: list[str], done: Callable[[], bool]) -> None:
                nonlocal started
                await pilot.press(*keys)
                while not done():
                    await asyncio.sleep(0.002)
                await pilot.pause()
                times[name], started = time.perf_counter() - started, time.perf_counter()

            await step("start the app", [], lambda: hasattr(app, "session") and app.session.loaded)
            pane = app.screen.query_one(PromptsPane)
            await step("open the set", ["G"], lambda: pane.count == size)
            await step("go to its end", ["tab", "G"], lambda: pane.cursor == size - 1)
            await step("page up", ["pageup"], lambda: pane.cursor < size - 1)
            await step("search", ["slash", "7", "enter"], lambda: pane.count < size)
            found = pane.count
            await step("delete a prompt", ["d"], lambda: pane.count < found)
        return times


def main() -> None:
    small, large = (asyncio.run(measure(size)) for size in (250, 250_000))
    print(f"{'':16}{'250':>8}{'250,000':>9}{'ratio':>7}")
    for name in small:
        print(f"{name:16}{small[name]:7.2f}s{large[name]:8.2f}s{large[name] / small[name]:7.1f}")


if __name__ == "__main__":
    main()
