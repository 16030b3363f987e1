"""The dialogs that choose the model and the settings, and the models to set side by side."""

from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType

from kattr.engine.analysis.parameters import model_names
from kattr.engine.analysis.wording import listed
from kattr.engine.machine.device_names import checked_device
from kattr.engine.models.folder import check_folder, is_folder
from kattr.engine.records.options import fields_of
from kattr.engine.scoring.settings import CHAT_SETTINGS, Settings, checked_model
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.progress import describe_estimate
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values
from kattr_tui.widgets.model_list import ModelForm

_RULES = (
    "↓ picks a downloaded model. Rules: auto, quick (approximate), eleuther, dai, gauss:N or left:N. "
    "Devices: auto, cpu, cuda, cuda:N or all."
)


def settings_form(session: Session) -> Form[tuple[Settings, str]]:
    current = session.settings
    marked = session.marked

    def chosen(values: Values) -> tuple[Settings, str]:
        given: dict[str, Any] = {
            name: value for name, value in values.items() if name not in ("device", *CHAT_SETTINGS)
        }
        if values["chat"] == "yes":
            given |= {"chat": True, "system": values["system"], "opening": values["opening"]}
        elif any(values[name].strip() not in ("", getattr(current, name)) for name in ("system", "opening")):
            raise KattrError("A system message and an opening are for a chat. Set 'chat' to yes, or empty them.")
        settings = Settings(**given)
        settings.check_together()
        return settings, checked_device(values["device"])

    def preview(values: Values) -> RenderableType:
        expected = describe_estimate(session.lab.with_settings(*chosen(values)).runs.estimate(marked))
        return Group(plain(f"Marked sets: {expected}"), plain(_RULES, "dim"))

    def save(values: Values) -> tuple[Settings, str]:
        settings, device = chosen(values)
        if is_folder(settings.model):
            check_folder(settings.model)
        return settings, device

    def choice(name: str) -> Field:
        return Field(name, getattr(current, name), choices=list(fields_of(Settings)[name].option.choices))

    fields = [
        Field(
            "model",
            current.model,
            "a name on huggingface.co, NAME@REVISION, a folder, or edit:NAME",
            is_suggestion=True,
        ),
        Field("device", session.device, is_suggestion=True),
        Field("rule", current.rule, is_suggestion=True),
        *(choice(name) for name in ("objective", "method", "at", "baseline", "precision")),
        Field("chat", "yes" if current.chat else "no", choices=("no", "yes")),
        Field("system", current.system, "in a chat, a system message"),
        Field("opening", current.opening, "in a chat, how the reply begins"),
    ]
    return ModelForm(session, "Model and settings", fields, save, "use", preview)


def models_form(session: Session, scores: bool = False) -> Form[tuple[str, ...]]:
    """Returns the form that chooses the models to set side by side, and with `scores` has each score the sets."""
    lab = session.lab.with_settings(session.shown_settings)
    sets = session.charted

    def chosen(values: Values) -> tuple[str, ...]:
        return tuple(map(checked_model, model_names(values["models"])))

    def to_score(values: Values) -> Sequence[str]:
        return chosen(values) or [*dict.fromkeys([*lab.models_with_scores(sets), lab.settings.model])]

    def preview(values: Values) -> RenderableType:
        labels = lab.model_labels(to_score(values))
        listing = plain(f"{counted(len(labels), 'model')}: {', '.join(labels)}", "bold")
        advice = plain("↓ adds a model. With none, it takes this one and all that have scores.", "dim")
        cost = describe_estimate(lab.runs.estimate_series(sets, to_score(values)))
        return Group(listing, advice, plain(f"{listed(each.name for each in sets)}: {cost}"))

    def submit(values: Values) -> tuple[str, ...]:
        if scores:
            lab.run_models(*sets, models=to_score(values), wait=False)
        return chosen(values)

    hint = "with commas between; a trainer's folder gives its checkpoints"
    fields = [Field("models", ", ".join(session.parameters.models), hint)]
    return ModelForm(session, "Models side by side", fields, submit, "score" if scores else "use", preview)
