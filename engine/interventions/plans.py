"""The steps of each kind of experiment. `experiments` has the report for each."""

from collections.abc import Callable

from kattr.engine.interventions import editing, inspecting, removing, suppressing
from kattr.engine.interventions.bench import Bench, Step

PLANS: dict[str, Callable[[Bench], list[Step]]] = {
    "intervention": suppressing.plan,
    "faithfulness": removing.plan_curve,
    "comparison": removing.plan_comparison,
    "update": editing.plan_update,
    "erase": editing.plan_erasure,
    "inspection": inspecting.plan,
}
