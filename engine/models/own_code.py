"""Whether a config's `auto_map` names code that transformers has since taken in, or code of the model's own."""

from typing import Any

from transformers.models.auto import configuration_auto, modeling_auto

from kattr.engine.models import adapters

_NATIVE_CLASSES = {
    "AutoConfig": configuration_auto.CONFIG_MAPPING_NAMES,
    "AutoModel": modeling_auto.MODEL_MAPPING_NAMES,
    "AutoModelForCausalLM": modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    "AutoModelForMaskedLM": modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
}
# transformers had these from the start. Whoever ships a copy of their code has changed it, often under the same names.
_ALWAYS_NATIVE = {*adapters.MASKED, *adapters.CAUSAL} - {"phi3"}


def needs_own_code(config: dict[str, Any]) -> bool:
    auto_map = config.get("auto_map")
    kind = config.get("model_type")
    if not auto_map:
        return False
    if kind in _ALWAYS_NATIVE or kind not in _NATIVE_CLASSES["AutoConfig"]:
        return True
    roles = auto_map.keys() & _NATIVE_CLASSES.keys()
    return any(_bare(auto_map[role]) != _bare(_NATIVE_CLASSES[role].get(kind, "")) for role in roles)


def _bare(path: object) -> str:
    """Normalises a class's name, since transformers respells some that it takes in: MPTModel became MptModel."""
    return str(path).rpartition(".")[2].replace("_", "").lower()
