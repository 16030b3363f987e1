"""The views. A new one is a module here and a line below."""

from kattr.engine.views import (
    agreement,
    attractors,
    decided,
    kinds,
    languages,
    layers,
    neurons,
    overlap,
    relations,
)
from kattr.engine.views.view import View

_METHODS = View(
    "methods", "Do other methods find the same neurons?", None, layers.EXAMPLES, (), experiment="comparison"
)
_ALL = (
    layers.VIEW,
    overlap.VIEW,
    languages.VIEW,
    agreement.VIEW,
    attractors.VIEW,
    decided.VIEW,
    kinds.VIEW,
    neurons.VIEW,
    relations.VIEW,
    _METHODS,
)
VIEWS = {view.name: view for view in _ALL}
