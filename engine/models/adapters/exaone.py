"""EXAONE 4: norms after its blocks and none before. If any layer has a window, the others have no rotation."""

from torch import Tensor

from kattr.engine.models.adapters.gemma import NormedLlama


class Exaone4(NormedLlama):
    def window(self, layer: int) -> int | None:
        attention = self._body.layers[layer].self_attn
        return attention.sliding_window if attention.is_sliding else None

    def _rotated(self, layer: int, query: Tensor, key: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        attention = self._body.layers[layer].self_attn
        if attention.sliding_window is None or attention.is_sliding:
            return super()._rotated(layer, query, key, positions)
        return query, key
