"""The one editor of a prompt, with the model's answers beside it. It asks, and it adds to or changes a set."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from kattr.engine.experiments.errands import PREDICT
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.results import Trial
from kattr.engine.records.tokens import readable_tokens, readable_word
from kattr.prompts.display import printable, shortened
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, ITEM_FIELDS, MASK, STAND_IN, Item, make_item
from kattr.prompts.typed_lines import has_answer_in_line, items_from_lines
from kattr_tui.charts.style import signed_bar
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.keys import key
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain, probability
from kattr_tui.widgets.form import Field, Form, FormRows, Values
from kattr_tui.widgets.rows import Rows

T = TypeVar("T")

_HINTS = {
    "prompt": f"The capital of Peru is {MASK}.",
    "target": "or pick one",
    "foil": "a wrong answer",
    "aliases": "also right, as in one | two",
    "foils": "several wrong answers, as in one | two",
    "twin": "answered by the foil",
    "new_target": "the answer that an edit should give it",
    "neighbours": "prompts that an edit should leave alone, as in one | two",
    "fact": "shared by paraphrases",
}
_ADVICE = f"Put {MASK} where the answer goes, or an answer of your own in brackets: It is in [Lima]."
_HAS_ANSWER = "Press enter to save it, or remove your answer to pick one of the model's."
_UNWRITABLE = "Written into the prompt, that answer would be other tokens, so it cannot be scored. Pick another."
_OF_ONE_FACT = ("foil", "subject", "fact", "twin", "aliases", "foils", "new_target", "neighbours")
_POLL_SECONDS = 0.1
_LONGEST_READING = 400  # cells. A long prompt's tokens would push the warnings off the screen.


@dataclass(frozen=True)
class _Answer:
    item: Item | None  # None if no text gives this token
    text: str
    probability: float
    rank: int = 0  # only the user's own answer has one


@dataclass(frozen=True)
class _Reply:
    values: Values
    trial: Trial
    answers: list[_Answer]


class PromptEditor(Form[T]):
    """It closes with what `save` makes of the prompt. The model is asked only if it is loaded, or when it is needed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "ask"),
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
    ]

    def __init__(
        self,
        session: Session,
        heading: str,
        values: Mapping[str, object],
        save: Callable[[Item], T],
        is_question: bool = False,
        is_paraphrase: bool = False,
    ) -> None:
        """A question is put to the model before it is saved. A paraphrase has its `values` from another prompt."""
        self._given = {name: str(values.get(name, "")) for name in ITEM_FIELDS}
        fields = [
            Field(
                name,
                text,
                _HINTS.get(name, ""),
                is_suggestion=is_question or name != "prompt",
                label="answer" if name == "target" else name,
                is_folded=not text and name not in ("prompt", "target", "foil"),
            )
            for name, text in self._given.items()
        ]
        verb = "ask, then score  ↑↓ answers" if is_question else "save  ^t ask the model"
        super().__init__(session, heading, fields, self._save, verb)
        self._save_item = save
        self._is_question = is_question
        # The rows that a paraphrase holds only while it has the answer that it began with.
        self._inherited = {name: self._given[name] for name in _OF_ONE_FACT if is_paraphrase and self._given[name]}
        self._is_same_fact = True
        self._answer_in_row = ""  # it comes back when the prompt's line no longer has an answer
        self._answers = Rows(id="answers")
        self._answers.can_focus = False
        self._trial = JobWaiter[_Reply](self, session, self._answered, self._refused, self._waiting)
        self._spelling = JobWaiter[Callable[[], None]](self, session, lambda go_on: go_on(), self._refused)
        self._reply: _Reply | None = None
        self._asked: Values = {}
        self._picked: Item | None = None
        self._is_live = bool(session.lab.workspace.device_holding(session.settings.model))

    def content(self) -> ComposeResult:
        prompt, *others = self._fields
        yield from self.row(prompt)
        with Horizontal(id="beside"):
            with FormRows():
                yield from self.rows(others)
            yield self._answers
        yield Static(id="preview")
        yield Static(id="problem")

    def on_mount(self) -> None:
        self._forget_reply()
        self.set_interval(_POLL_SECONDS, self._ask_if_changed)

    def on_unmount(self) -> None:
        self._trial.abandon()
        self._spelling.abandon()

    def on_input_changed(self) -> None:
        self._follow_answer()
        if self._reply and self._reply.values != self.values:
            self._forget_reply()

    def on_rows_clicked(self) -> None:
        if self._may_pick:
            self.action_submit()
        else:
            self._answers.go_to(0)

    def action_move(self, rows: int) -> None:
        if self._reply and self.editors["prompt"].has_focus and self._may_pick:
            self._answers.action_move(rows)
        elif rows > 0:
            self.focus_next()
        else:
            self.focus_previous()

    def action_ask(self) -> None:
        if not self.values["prompt"].strip():
            self.editors["prompt"].value = _HINTS["prompt"]
        self._is_live = True
        if not self._trial.busy:
            self._ask(self.values)

    def action_submit(self) -> None:
        self._follow_answer()
        values = self.values
        if self._submitting or self._spelling.busy:
            return
        if self._reply and self._reply.values == values:
            self._pick(self._reply.answers[self._answers.cursor])
        elif self._may_pick:
            self.action_ask()
        else:
            self._submit_item(None)

    @property
    def _may_pick(self) -> bool:
        """Whether the arrows choose among the answers. They must not swap an answer that is about to be saved."""
        values = self.values
        return self._is_question or not (values["target"].strip() or has_answer_in_line(values["prompt"]))

    def _follow_answer(self) -> None:
        """Keeps the rows true to what would be saved, since an answer in the prompt's line overrides them."""
        row = self.editors["target"]
        if not row.disabled:
            self._answer_in_row = row.value
        in_line = _answer_in_line(self.values["prompt"])
        row.disabled = bool(in_line)
        row.value = printable(in_line) or self._answer_in_row
        is_same_fact = self.values["target"].strip().casefold() == self._given["target"].casefold()
        if is_same_fact != self._is_same_fact:
            # With another answer it is another fact, and must not be pooled with the one that it began as.
            self._is_same_fact = is_same_fact
            for name, text in self._inherited.items():
                before, after = ("", text) if is_same_fact else (text, "")
                if self.values[name] == before:
                    self.editors[name].value = printable(after)

    def _submit_item(self, picked: Item | None) -> None:
        self._picked = picked
        super().action_submit()

    def _save(self, values: Values) -> T:
        item = self._picked or self._own_item(values) or make_item(values, self._session.lab.sets.continues)
        return self._save_item(item)

    def _own_item(self, values: Values) -> Item | None:
        """Returns the prompt with the user's own answer, from its line or its row, or None if there is none."""
        continues = self._session.lab.sets.continues
        others = {name: text for name, text in values.items() if name != "prompt" and text.strip()}
        prompt = values["prompt"]
        if has_answer_in_line(prompt) or (" | " in prompt and "target" not in others):
            return items_from_lines(prompt, others, continues)[0]
        return make_item(values, continues) if "target" in others else None

    def _ask_if_changed(self) -> None:
        values = self.values
        is_idle = not (self._trial.busy or self.typing or self._submitting)
        if self._is_live and is_idle and values != self._asked and values["prompt"].strip():
            self._ask(values)

    def _ask(self, values: Values) -> None:
        lab = self._session.lab
        self._asked = values
        if self._is_question:
            self._session.asked = values["prompt"]

        def start() -> Handle[Trial]:
            own = self._own_item(values)
            return self._predict(own) if own else lab.submit(PREDICT, values["prompt"])

        def end(trial: Trial) -> _Reply:
            asked = self._own_item(values) or make_item(values | {"target": STAND_IN}, lab.sets.continues)
            return _Reply(values, trial, _answers(asked, trial))

        self._waiting("Asking…")
        self._trial.ask(start, end)

    def _answered(self, reply: _Reply) -> None:
        if reply.values != self.values:
            return
        self._reply = reply
        self._answers.show(len(reply.answers), self._draw)
        self._answers.go_to(0)
        goal = "see which neurons carry" if self._is_question else "save it with"
        advice = f"Press enter to {goal} the chosen answer." if self._may_pick else _HAS_ANSWER
        lines = [plain(advice, "bold")]
        reading = shortened(readable_tokens(reply.trial.tokens), _LONGEST_READING)
        lines.append(plain(f"The model reads: {reading}", "dim"))
        for name, own in zip(("answer", "foil"), reply.trial.guesses, strict=False):
            lines.append(plain(f"The {name} is {readable_tokens(own.tokens)}: p {own.probability:.3g}", "dim"))
        settings = self._session.settings
        if settings.chat and not settings.opening:
            lines.append(plain(f"If the answer comes later in the reply, set an opening ({key('main.settings')})."))
        self._show("#preview", Text("\n").join([*lines, *(plain(each, "yellow") for each in reply.trial.warnings)]))

    def _forget_reply(self) -> None:
        self._reply = None
        self._asked = {}
        self._answers.show(0, self._draw, "The model's answers appear here.")
        self._show("#preview", plain(_ADVICE, "dim"))

    def _waiting(self, state: str) -> None:
        text = "Waiting for the worker to end its current batch…" if state == "queued" else state
        self._show("#preview", plain(text, "dim"))

    def _refused(self, error: KattrError) -> None:
        self._show("#preview", plain(error.sentence, "yellow"))

    def _pick(self, answer: _Answer) -> None:
        item = answer.item
        if item is None:
            self._refused(KattrError(_UNWRITABLE))
        elif answer.rank:
            self._submit_item(item)
        else:
            before, _, after = item.prompt.partition(MASK)
            joined = (replace(item, prompt=before.rstrip(" ") + gap + MASK + after) for gap in ("", " "))
            self._check(answer, [*dict.fromkeys([item, *joined])])

    def _check(self, answer: _Answer, ways: list[Item]) -> None:
        """Saves the first of `ways` to write the prompt that gives the picked token. A space can change the token."""
        item, *others = ways

        def end(trial: Trial) -> Callable[[], None]:
            [guess, *_] = trial.guesses
            if math.isclose(guess.probability, answer.probability, rel_tol=0.02):
                return partial(self._submit_item, item)
            if not others:
                raise KattrError(_UNWRITABLE)
            return partial(self._check, answer, others)

        self._spelling.ask(partial(self._predict, item), end)

    def _predict(self, item: Item) -> Handle[Trial]:
        return self._session.lab.submit(PREDICT, item.prompt, target=item.target, foil=item.foil)

    def _draw(self, index: int, width: int) -> Text:
        assert self._reply
        answer = self._reply.answers[index]
        word = fitted(answer.text, width // 3, "" if answer.item else "dim")
        line = Text.assemble(" ", word, f" {probability(answer.probability):>5} ")
        if answer.rank:
            return Text.assemble(line, (f"yours, rank {answer.rank:,}", "dim"))
        return Text.assemble(line, signed_bar(answer.probability, width - line.cell_len, self.app.current_theme.dark))


def _answer_in_line(prompt: str) -> str:
    """Returns the answer that the line gives in brackets, or "" if it gives none that can be read."""
    try:
        return items_from_lines(prompt, {})[0].target if has_answer_in_line(prompt) else ""
    except KattrError:
        return ""


def _answers(asked: Item, trial: Trial) -> list[_Answer]:
    """Returns the user's own answer, if there is one, and then the model's other predictions."""
    answers = [_Answer(asked, asked.target, own.probability, own.rank) for own in trial.guesses[:1]]
    own_ranks = [own.rank for own in trial.guesses[:1] if len(own.tokens) == 1]
    for rank, each in enumerate(trial.predictions, 1):
        if rank in own_ranks:
            continue
        text = readable_word(each.text)
        is_written = not ("##" in text or text.startswith("<0x") or set(text) <= set("␣↵⇥") or ANY_MASK.search(text))
        answers.append(_Answer(replace(asked, target=text) if is_written else None, each.shown, each.probability))
    return answers
