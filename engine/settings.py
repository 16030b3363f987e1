"""The choices that decide a score."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from kattr.prompts.errors import KattrError

if TYPE_CHECKING:
    from kattr.store.run import Run

DEFAULT_MODEL = "bert-base-multilingual-uncased"
OBJECTIVES = ("probability", "logit")
METHODS = ("ig", "activation", "gradient", "ablation", "shapley")
EVEN_RULES = ("eleuther", "dai")
MAX_GAUSS_NODES = 512
PRECISIONS = ("float32", "tf32", "bfloat16")
# A device that begins with this is a Ray cluster's address.
RAY_PREFIX = "ray:"
# Raise this when a change alters the scores, so that stored ones are not mistaken for new ones.
ALGORITHM_VERSION = 1


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    rule: str = "auto"
    objective: str = "probability"
    method: str = "ig"
    precision: str = "float32"

    def __post_init__(self) -> None:
        for name, allowed in (("objective", OBJECTIVES), ("method", METHODS), ("precision", PRECISIONS)):
            if getattr(self, name) not in allowed:
                raise KattrError(
                    f"The {name} is '{getattr(self, name)}'; use {', '.join(allowed[:-1])} or {allowed[-1]}."
                )
        rule = _checked_rule(self.rule)
        # Only integrated gradients has a rule, and the other methods' results must not be split by it.
        object.__setattr__(self, "rule", rule if self.method == "ig" else Settings.rule)
        object.__setattr__(self, "model", _checked_model(self.model))

    @property
    def spec(self) -> str:
        """Everything but the model, in the one spelling that is hashed and stored."""
        choices = {"rule": self.rule, "objective": self.objective, "method": self.method}
        return json.dumps(choices | {"precision": self.precision, "algorithm": ALGORITHM_VERSION}, sort_keys=True)

    @classmethod
    def of(cls, run: "Run") -> "Settings":
        return cls.from_spec(run.model, run.settings)

    @classmethod
    def from_spec(cls, model: str, spec: str) -> "Settings":
        choices = json.loads(spec)
        settings = cls(DEFAULT_MODEL, choices["rule"], choices["objective"], choices["method"], choices["precision"])
        # A stored name is already resolved, and must not depend on this process's working directory.
        object.__setattr__(settings, "model", model)
        return settings


def _checked_rule(rule: str) -> str:
    name, colon, nodes = rule.strip().lower().partition(":")
    if name in ("auto", *EVEN_RULES) and not colon:
        return name
    if name == "gauss" and nodes.isdecimal() and 1 <= int(nodes[:9]) <= MAX_GAUSS_NODES:
        return f"gauss:{int(nodes)}"
    raise KattrError(f"The rule is '{rule}'; use auto, eleuther, dai, or gauss:N with N from 1 to {MAX_GAUSS_NODES}.")


def checked_device(device: str) -> str:
    if device.startswith(RAY_PREFIX) and device.removeprefix(RAY_PREFIX).strip():
        if not find_spec("ray"):
            raise KattrError("Running on a cluster needs Ray. Install kattr with its extra: pip install 'kattr[ray]'.")
        return device
    kind, colon, index = device.strip().lower().partition(":")
    if (kind in ("auto", "cpu", "cuda", "all") and not colon) or (kind == "cuda" and index.isdecimal()):
        return f"cuda:{int(index)}" if colon else kind
    raise KattrError(f"The device is '{device}'; use auto, cpu, cuda, cuda:N or all.")


def _checked_model(name: str) -> str:
    """A folder becomes absolute, because the worker has its own working directory."""
    name = name.strip()
    if not name:
        raise KattrError("The model needs a name on huggingface.co, or a folder.")
    folder = Path(name).expanduser()
    return str(folder.resolve()) if name[0] in "./~" or (folder / "config.json").is_file() else name
