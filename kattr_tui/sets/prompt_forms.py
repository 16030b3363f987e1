"""Dialogs that write, try and paste prompts."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from textual.binding import Binding, BindingType

from kattr.engine.experiments.errands import PREDICT
from kattr.engine.records.results import Trial
from kattr.engine.records.sets import StoredSet
from kattr.prompts.display import counted
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ITEM_FIELDS, MASK, Item, PromptSet, make_item
from kattr.prompts.typed_lines import doubts_in, items_from_lines
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.session import Session
from kattr_tui.sets.details import trial_details
from kattr_tui.text import plain
from kattr_tui.widgets.form import Field, Form, Values

Save = Callable[[list[Item]], StoredSet]
_HINTS = {
    "prompt": f"The capital of Peru is {MASK}.",
    "target": "the answer",
    "foil": "a wrong answer, to contrast with",
    "twin": "a prompt of as many tokens, whose answer is the foil",
    "fact": "prompts with the same fact are paraphrases",
}
_POLL_SECONDS = 0.1


class PromptForm(Form[StoredSet]):
    """Edits a prompt. After ctrl+t, it shows the model's answer whenever the user stops typing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+t", "try")]

    def __init__(self, session: Session, heading: str, values: dict[str, object], save: Save, trying: bool) -> None:
        fields = [Field(name, str(values.get(name, "")), _HINTS.get(name, "")) for name in ITEM_FIELDS]
        super().__init__(
            session, heading, fields, lambda typed: save([make_item(typed, session.lab.sets.continues)]), "save  ^t try"
        )
        self._trying = trying
        self._trial = JobWaiter[Trial](self, session, self._answered, self._refused, self._waiting)
        self._tried: tuple[str, ...] = ()

    def on_mount(self) -> None:
        self._show("#preview", plain("Press ctrl+t to see what the model makes of it.", "dim"))
        if self._trying:
            self.editors["prompt"].select_all()  # so that typing replaces the example
        self.set_interval(_POLL_SECONDS, self._advance)

    def on_unmount(self) -> None:
        self._trial.abandon()

    def action_try(self) -> None:
        self._trying = True
        self._tried = ()

    def _advance(self) -> None:
        """Tries the prompt on the model if it has changed, unless the user is typing or a trial is under way."""
        text = tuple(self.values[name] for name in ("prompt", "target", "foil"))
        if self._trying and not (self._trial.busy or self.typing) and text != self._tried:
            self._tried = text
            prompt, target, foil = text
            self._trial.ask(partial(self._session.lab.submit, PREDICT, prompt, target=target, foil=foil))

    def _answered(self, trial: Trial) -> None:
        self._show("#preview", trial_details(trial))

    def _waiting(self, state: str) -> None:
        if state != "queued":
            self._show("#preview", plain(state, "dim"))

    def _refused(self, error: KattrError) -> None:
        self._show("#preview", plain(error.sentence, "yellow"))


def paste_form(session: Session, stored: StoredSet, save: Save, text: str = "") -> Form[StoredSet]:
    def parse(values: Values) -> list[Item]:
        return items_from_lines(
            values["prompts"], {k: v for k, v in values.items() if k != "prompts"}, session.lab.sets.continues
        )

    def preview(values: Values) -> RenderableType:
        if not values["prompts"].strip():
            return plain(f"One to a line: 'It is {MASK}. | answer', 'It is [answer].' or 'It [is/are] here.'", "dim")
        items = parse(values)
        first = items[0]
        pairs = sum(bool(item.foil) for item in items)
        pasted = PromptSet(stored.name, items, stored.kind_with(items))
        counts = f"{counted(len(items), 'prompt')}, {counted(pasted.fact_count, 'fact')}"
        if pairs:
            counts += f", {pairs:,} with a wrong form"
        example = f"{first.prompt} → {first.target}" + (f", not {first.foil}" if first.foil else "")
        is_open = pasted.doubt and len({item.target for item in items}) > 1
        doubts = [plain(f"Line {line}: {note}.", "yellow") for note, line in doubts_in(values["prompts"])]
        return Group(plain(counts, "bold"), plain(pasted.doubt, "yellow") if is_open else plain(example), *doubts[:1])

    shared = [Field(name, hint="optional, for every line") for name in ("subject", "relation", "language")]
    fields = [Field("prompts", text, lines=8), Field("target", hint="for lines that have none"), *shared]
    return Form(session, f"Paste into {stored.name}", fields, lambda values: save(parse(values)), "add", preview)
