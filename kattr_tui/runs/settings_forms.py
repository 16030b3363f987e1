"""The dialogs that choose the model and the settings, and the models to set side by side."""

from typing import Any

from rich.console import Group, RenderableType

from kattr.engine.analysis.parameters import model_names
from kattr.engine.machine.device_names import checked_device
from kattr.engine.models.folder import check_folder, is_folder
from kattr.engine.records.options import fields_of
from kattr.engine.scoring.settings import CHAT_SETTINGS, Settings, checked_model
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr_tui.keys import key
from kattr_tui.progress import describe_estimate
from kattr_tui.session import Session
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values
from kattr_tui.widgets.model_list import ModelForm

_RULES = (
    "↓ picks a model. Rules: auto, quick (approximate), eleuther, dai or gauss:N. "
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
        return Group(plain(_RULES, "dim"), plain(f"Marked sets: {expected}"))

    def save(values: Values) -> tuple[Settings, str]:
        settings, device = chosen(values)
        if is_folder(settings.model):
            check_folder(settings.model)
        return settings, device

    def choice(name: str) -> Field:
        return Field(name, getattr(current, name), choices=list(fields_of(Settings)[name].option.choices))

    fields = [
        Field("model", current.model, "a name on huggingface.co, NAME@REVISION, a folder, or edit:NAME"),
        Field("device", session.device),
        Field("rule", current.rule),
        *(choice(name) for name in ("objective", "method", "at", "baseline", "precision")),
        Field("chat", "yes" if current.chat else "no", choices=("no", "yes")),
        Field("system", current.system, "in a chat, a system message"),
        Field("opening", current.opening, "in a chat, how the reply begins"),
    ]
    return ModelForm(session, "Model and settings", fields, save, "use", preview)


def models_form(session: Session) -> Form[tuple[str, ...]]:
    def chosen(values: Values) -> tuple[str, ...]:
        return tuple(map(checked_model, model_names(values["models"])))

    def preview(values: Values) -> RenderableType:
        if not (names := chosen(values)):
            return plain("↓ picks a model. With none, the view takes every model that has scores.", "dim")
        labels = session.lab.model_labels(names)
        listing = plain(f"{counted(len(labels), 'model')}: {', '.join(labels)}", "bold")
        return Group(listing, plain(f"Then {key('sets.run')} scores the marked sets with each in turn.", "dim"))

    hint = "with commas between; a trainer's folder gives its checkpoints"
    fields = [Field("models", ", ".join(session.parameters.models), hint)]
    return ModelForm(session, "Models side by side", fields, chosen, "use", preview)
