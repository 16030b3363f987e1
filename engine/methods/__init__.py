"""The ways to score neurons. A new one is a module here, a line below, and its name in `settings.METHODS`."""

from collections.abc import Callable, Sequence

from kattr.engine.attribution.batch import Attributions, Query
from kattr.engine.methods import ablation, integrated, local, shapley
from kattr.engine.models.network import Network
from kattr.engine.settings import Settings

# The last argument is the memory budget, in token-layers.
Method = Callable[[Network, Sequence[Query], Settings, int], Attributions]

METHODS: dict[str, Method] = {
    "ig": integrated.attribute,
    "activation": local.activation,
    "gradient": local.gradient_times_activation,
    "ablation": ablation.attribute,
    "shapley": shapley.attribute,
}
