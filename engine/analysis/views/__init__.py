"""The views. A new one is one module here and one name in VIEWS."""

from kattr.engine.analysis.view import View
from kattr.engine.analysis.views import (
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

_OF_SCORES = (layers, overlap, languages, agreement, attractors, decided, kinds, neurons, relations)
_METHODS = View(
    "methods", "Do other methods find the same neurons?", None, layers.EXAMPLES, (), experiment="comparison"
)
VIEWS = {view.name: view for view in (*(module.VIEW for module in _OF_SCORES), _METHODS)}
