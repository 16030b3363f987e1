"""How the Languages view's cost grows with the facts: python -m benchmarks.atlas

The scores are random arrays of BERT's size. With a workspace, it times the sets named bmlama-* there, as scored by the
rule quick.
"""

import statistics
import sys
import tempfile
from dataclasses import replace

from benchmarks.views import LAYERS, WIDTH, stored, timed
from kattr.engine import Lab
from kattr.engine.analysis.parameters import Parameters
from kattr.engine.records.models import Model, Scope
from kattr.engine.records.sets import StoredSet
from kattr.engine.scoring.settings import Settings
from kattr.engine.views import VIEWS
from kattr.engine.workspace.workspace import Workspace
from kattr.prompts.items import Item
from kattr_tui.views.drawing import draw
from kattr_tui.views.request import DrawRequest

SHAPES = ((17, 60), (17, 240), (17, 480), (53, 60))  # languages and facts


def main() -> None:
    print(f"{'languages':>9}{'facts':>7}{'open, ms':>10}{'a fact':>8}{'t, ms':>8}{'slowest':>9}{'a fact':>8}")
    if len(sys.argv) > 1:
        workspace = Workspace(sys.argv[1])
        scope = workspace.scope(Settings(rule="quick")) or sys.exit("Nothing there is scored by the rule quick.")
        return measure(workspace, workspace.sets_named(["bmlama-*"]), scope)
    for languages, facts in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(folder)
            model = Model("random", "random", "", "bert", False, LAYERS, WIDTH)
            workspace.store.models.record(model)
            scope = workspace.store.models.ensure_scope(model, Settings().text)
            sets = [stored(workspace, scope, f"set {n}", in_language(f"l{n}", facts)) for n in range(languages)]
            measure(workspace, sets, workspace.store.models.scope(scope.id))


def in_language(language: str, facts: int) -> list[Item]:
    return [Item(f"{language} {n} [MASK]", f"answer {n // 3}", language=language, fact=str(n)) for n in range(facts)]


def measure(workspace: Workspace, sets: list[StoredSet], scope: Scope) -> None:
    lab = Lab(workspace.store.folder)
    request = DrawRequest(VIEWS["languages"], tuple(sets), scope, Parameters(), frozenset(), 0, 113, 36, True, None)

    def redraw(t: float) -> float:
        return timed(lambda: draw(lab, replace(request, parameters=Parameters(t=t))).data or sys.exit("Nothing drawn."))

    opening = redraw(0.3)
    by_t = [redraw(step / 20) for step in range(4, 13)]
    usual = statistics.median(by_t)
    facts = sets[0].size
    print(
        f"{len(sets):9}{facts:7}{opening:10.0f}{opening / facts:8.2f}{usual:8.0f}{max(by_t):9.0f}{usual / facts:8.2f}"
    )


if __name__ == "__main__":
    main()
