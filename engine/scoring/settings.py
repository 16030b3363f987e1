"""The choices that decide a score."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from kattr.engine.models.folder import holds_models
from kattr.engine.records.inputs import Chat, checked_opening
from kattr.engine.records.models import BASE_MARK
from kattr.engine.records.options import Option, read_in_place, shown
from kattr.engine.records.places import ANSWER, BASELINES, PLACE_WORDS, PLACES, SUBJECT, TWIN, ZERO
from kattr.engine.records.runs import Run
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.objectives import OBJECTIVES
from kattr.engine.scoring.rules import AUTO, EVEN_RULES, QUICK
from kattr.prompts.errors import KattrError
from kattr.prompts.items import as_text

DEFAULT_MODEL = "bert-base-multilingual-uncased"
MAX_GAUSS_NODES = 512
PRECISIONS = ("float32", "tf32", "bfloat16")
CHAT_SETTINGS = ("chat", "system", "opening")
# These decide what the model computes. The others only decide how its neurons are scored.
MODEL_SETTINGS = ("model", "precision", *CHAT_SETTINGS)
# Raise this when stored scores must not be taken for new ones, but not for a change within a rule's own error.
ALGORITHM_VERSION = 1


@dataclass(frozen=True)
class Settings:
    model: Annotated[
        str, Option("A name on huggingface.co, NAME@REVISION, a folder, or edit:NAME.", metavar="NAME")
    ] = DEFAULT_MODEL
    rule: Annotated[str, Option("auto, quick (approximate), eleuther, dai, gauss:N or left:N.", metavar="RULE")] = AUTO
    objective: Annotated[str, Option("What is attributed.", choices=OBJECTIVES)] = "probability"
    method: Annotated[str, Option("How neurons are scored.", choices=METHODS)] = "ig"
    precision: Annotated[str, Option("Of the products.", choices=PRECISIONS)] = "float32"
    at: Annotated[str, Option("The tokens whose neurons count.", choices=PLACES)] = ANSWER
    baseline: Annotated[str, Option("What the neurons move from.", choices=BASELINES)] = ZERO
    chat: Annotated[bool, Option("Ask each prompt as the user's turn, in the model's own template.")] = False
    system: Annotated[str, Option("In a chat, a system message.")] = ""
    opening: Annotated[str, Option("In a chat, how the reply begins, before the answer.")] = ""

    def __post_init__(self) -> None:
        read_in_place(self)
        rule = _checked_rule(self.rule)
        # A method that uses no rule gets the default, so that its results have the same keys under any rule.
        object.__setattr__(self, "rule", rule if METHODS[self.method].has_rule else Settings.rule)
        object.__setattr__(self, "model", checked_model(self.model))
        object.__setattr__(self, "system", as_text("system message", self.system))
        object.__setattr__(self, "opening", checked_opening(self.opening))
        if (self.system or self.opening) and not self.chat:
            raise KattrError("A system message and an opening are parts of a chat. Add --chat.")

    @property
    def conversation(self) -> Chat | None:
        return Chat(self.system, self.opening) if self.chat else None

    @property
    def contrasts(self) -> bool:
        """Whether the objective needs a foil."""
        return OBJECTIVES[self.objective].contrasts

    @property
    def by_token(self) -> bool:
        return (self.at, self.baseline) != (ANSWER, ZERO)

    @property
    def placing(self) -> str:
        """The tokens and the baseline in words, or "" at their defaults."""
        parts = []
        if self.at != ANSWER:
            parts.append(PLACE_WORDS[self.at])
        if self.baseline != ZERO:
            parts.append(f"{self.baseline} baseline")
        return " · ".join(parts)

    def with_second_run(self, has_twins: bool) -> "Settings":
        """Replaces the baseline zero, for a job that needs a second run of the model to set each prompt against."""
        return replace(self, baseline=TWIN if has_twins else SUBJECT) if self.baseline == ZERO else self

    def changes_from(self, other: "Settings") -> dict[str, Any]:
        """Returns the choices in which these settings differ from the others."""
        return {name: value for name, value in vars(self).items() if value != getattr(other, name)}

    def described_beside(self, other: "Settings") -> str:
        """Returns those differences in words, such as "model gpt2, rule quick, at every token"."""
        changes = self.changes_from(other)
        if not self.chat:  # "no chat" covers these two
            changes = {name: value for name, value in changes.items() if name not in ("system", "opening")}
        return ", ".join(_described(name, value) for name, value in changes.items())

    @property
    def unusual(self) -> str:
        """The choices that are not at their defaults, apart from the model, in words."""
        return self.described_beside(Settings.from_text(self.model, Settings().text))

    def check_together(self) -> None:
        """Refuses choices that conflict. `__post_init__` does not, since a config changes one choice at a time."""
        method = METHODS[self.method]
        if method.function is None and self.baseline == ZERO:
            raise KattrError(f"The method {self.method} needs the baseline twin or subject.")
        if method.by_token is None and self.by_token:
            able = ", ".join(name for name, each in METHODS.items() if each.by_token)
            raise KattrError(f"The method {self.method} works only at the answer, from zero. Use one of {able}.")

    @property
    def text(self) -> str:
        """Everything but the model, in the one spelling that is hashed and stored.

        A new key must be left out at its default, or no stored score would be found again.
        """
        choices = {
            "rule": self.rule,
            "objective": self.objective,
            "method": self.method,
            "precision": self.precision,
            "algorithm": ALGORITHM_VERSION,
        }
        if self.contrasts:
            choices["contrast"] = True
        if self.at != ANSWER:
            choices["at"] = self.at
        if self.baseline != ZERO:
            choices["baseline"] = self.baseline
        choices |= {name: getattr(self, name) for name in CHAT_SETTINGS if getattr(self, name)}
        return json.dumps(choices, sort_keys=True)

    @classmethod
    def of(cls, run: Run) -> "Settings":
        return cls.from_text(run.model, run.settings)

    @classmethod
    def from_text(cls, model: str, text: str) -> "Settings":
        choices = json.loads(text)
        named = (choices[name] for name in ("rule", "objective", "method", "precision"))
        later = {name: choices[name] for name in ("at", "baseline", *CHAT_SETTINGS) if name in choices}
        settings = cls(DEFAULT_MODEL, *named, **later)
        # A stored name is already resolved, and must not depend on this process's working directory.
        object.__setattr__(settings, "model", model)
        return settings


def _described(name: str, value: Any) -> str:
    if name == "at":
        return PLACE_WORDS[value]
    if name == "chat":
        return "in a chat" if value else "no chat"
    if name in CHAT_SETTINGS:
        return f"{name} “{shown(value)}”" if value else f"no {name}"
    return f"{name} {value}"


def _checked_rule(rule: str) -> str:
    name, colon, nodes = rule.strip().lower().partition(":")
    if name in (AUTO, QUICK, *EVEN_RULES) and not colon:
        return name
    if name in ("gauss", "left") and nodes.isdecimal() and 1 <= int(nodes[:9]) <= MAX_GAUSS_NODES:
        return f"{name}:{int(nodes)}"
    raise KattrError(
        f"The rule is '{rule}'; use auto, quick, eleuther, dai, or gauss:N or left:N "
        f"with N from 1 to {MAX_GAUSS_NODES}."
    )


def checked_model(name: str) -> str:
    """Returns a model's name with any folder made absolute, because the worker has its own working directory."""
    return BASE_MARK.join(_checked_place(each.strip()) for each in name.split(BASE_MARK, 1))


def _checked_place(name: str) -> str:
    if not name:
        raise KattrError("The model needs a name on huggingface.co, or a folder.")
    folder = Path(name).expanduser()
    return str(folder.resolve()) if name[0] in "./~" or holds_models(folder) else name
