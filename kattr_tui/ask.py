"""The dialog in which a user types a prompt, sees the model's answers, and picks one to find its neurons."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, Static

from kattr.engine.experiments.errands import PREDICT
from kattr.engine.lab.jobs import Handle
from kattr.engine.records.results import Trial
from kattr.engine.records.runs import Run
from kattr.engine.records.tokens import readable_tokens, readable_word
from kattr.prompts.display import printable
from kattr.prompts.errors import KattrError
from kattr.prompts.items import ANY_MASK, MASK, STAND_IN, Item, make_item
from kattr.prompts.typed_lines import items_from_lines
from kattr_tui.charts.style import signed_bar
from kattr_tui.job_waiter import JobWaiter
from kattr_tui.session import Session
from kattr_tui.text import fitted, plain, probability
from kattr_tui.widgets.dialog import Dialog
from kattr_tui.widgets.rows import Rows

_EXAMPLE = f"The capital of Peru is {MASK}."
_ADVICE = f"Put {MASK} where the answer goes, or an answer of your own in brackets: It is in [Lima]."
_UNWRITABLE = "Written into the prompt, that answer would be other tokens, so it cannot be scored. Pick another."
_BAR_CELLS = 24


@dataclass(frozen=True)
class _Answer:
    item: Item | None  # None if no text gives this token
    text: str
    probability: float
    remark: str = ""


@dataclass(frozen=True)
class _Reply:
    typed: str
    trial: Trial
    answers: list[_Answer]


class Ask(Dialog[Run]):
    """Asks the model about a prompt, and closes with the run that scores the picked answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "move(1)"), Binding("up", "move(-1)")]

    def __init__(self, session: Session) -> None:
        super().__init__(f"Ask {session.settings.model}", "enter ask, then pick  ↑↓ answers  esc close")
        self._session = session
        self._field = Input(printable(session.asked), _EXAMPLE, compact=True)
        self._field.cursor_blink = False
        self._rows = Rows()
        self._rows.can_focus = False
        self._status = Static(plain(_ADVICE, "dim"), id="ask-status")
        self._trial = JobWaiter[_Reply](self, session, self._answered, self._refused, self._waiting)
        self._spelling = JobWaiter[Callable[[], None]](self, session, lambda go_on: go_on(), self._refused)
        self._reply: _Reply | None = None
        self._scoring = False

    def content(self) -> ComposeResult:
        yield self._field
        yield self._rows
        yield self._status

    def on_mount(self) -> None:
        if self._session.asked and self._session.snapshot.workers:
            self._ask()

    def on_unmount(self) -> None:
        self._trial.abandon()
        self._spelling.abandon()

    def on_input_changed(self) -> None:
        if self._reply and self._reply.typed != self._typed:
            self._reply = None
            self._rows.show(0, self._draw)
            self._status.update(plain(_ADVICE, "dim"))

    def on_input_submitted(self) -> None:
        if self._reply and self._reply.typed == self._typed:
            self._pick(self._reply.answers[self._rows.cursor])
        elif not self._trial.busy:
            self._field.value = self._typed or _EXAMPLE
            self._ask()

    def on_rows_clicked(self) -> None:
        self.on_input_submitted()

    def action_move(self, rows: int) -> None:
        self._rows.action_move(rows)

    @property
    def _typed(self) -> str:
        return self._field.value if self._field.value.strip() else ""

    def _ask(self) -> None:
        typed = self._session.asked = self._typed
        lab = self._session.lab

        def own_item() -> Item | None:
            with suppress(KattrError):  # the text has no answer in brackets
                return items_from_lines(typed, {}, lab.sets.continues)[0]
            return None

        def start() -> Handle[Trial]:
            own = own_item()
            return self._predict(own) if own else lab.submit(PREDICT, typed)

        def end(trial: Trial) -> _Reply:
            own = own_item()
            asked = own or make_item({"prompt": typed, "target": STAND_IN}, lab.sets.continues)
            return _Reply(typed, trial, _answers(asked, trial))

        self._waiting("Asking…")
        self._trial.ask(start, end)

    def _answered(self, reply: _Reply) -> None:
        if reply.typed != self._typed:
            if self._typed:
                self._ask()
            return
        self._reply = reply
        self._rows.show(len(reply.answers), self._draw)
        self._rows.go_to(0)
        lines = [plain("Press enter to see which neurons carry this answer.", "bold")]
        lines.append(plain(f"The model reads: {readable_tokens(reply.trial.tokens)}", "dim"))
        self._status.update(Text("\n").join([*lines, *(plain(each, "yellow") for each in reply.trial.warnings)]))

    def _waiting(self, state: str) -> None:
        self._status.update(
            plain("Waiting for the worker to end its current batch…" if state == "queued" else state, "dim")
        )

    def _refused(self, error: KattrError) -> None:
        self._scoring = False
        self._status.update(plain(error.sentence, "yellow"))

    def _pick(self, answer: _Answer) -> None:
        if self._scoring or self._spelling.busy:
            return
        if item := answer.item:
            before, _, after = item.prompt.partition(MASK)
            joined = (replace(item, prompt=before.rstrip(" ") + gap + MASK + after) for gap in ("", " "))
            self._check(answer, [*dict.fromkeys([item, *joined])])
        else:
            self._refused(KattrError(_UNWRITABLE))

    def _check(self, answer: _Answer, ways: list[Item]) -> None:
        """Scores the first of `ways` to write the prompt that gives the picked token. A space can change the token."""
        item, *others = ways

        def end(trial: Trial) -> Callable[[], None]:
            [guess, *_] = trial.guesses
            if math.isclose(guess.probability, answer.probability, rel_tol=0.02):
                return partial(self._score, item)
            if not others:
                raise KattrError(_UNWRITABLE)
            return partial(self._check, answer, others)

        self._spelling.ask(partial(self._predict, item), end)

    def _predict(self, item: Item) -> Handle[Trial]:
        return self._session.lab.submit(PREDICT, item.prompt, target=item.target, foil=item.foil)

    def _score(self, item: Item) -> None:
        session = self._session
        viewpoint = asdict(replace(session.viewpoint.opening(""), view="overview", marks={}))

        def start() -> Run:
            run = session.lab.runs.start_item(item, item.prompt.replace(MASK, f"[{item.target}]"))
            session.lab.store.runs.remember_view(run.id, viewpoint)
            return run

        self._scoring = True
        session.perform(start, self.leave, self._refused)

    def _draw(self, index: int, width: int) -> Text:
        assert self._reply
        answer = self._reply.answers[index]
        cells = min(_BAR_CELLS, width // 3)
        return Text.assemble(
            " ",
            fitted(answer.text, min(24, width // 3), "" if answer.item else "dim"),
            f" {probability(answer.probability):>5} ",
            fitted(signed_bar(answer.probability, cells, self.app.current_theme.dark), cells),
            plain(f" {answer.remark}", "dim"),
        )


def _answers(asked: Item, trial: Trial) -> list[_Answer]:
    """Returns the user's own answer, if there is one, and then the model's predictions."""
    answers = [_Answer(asked, asked.target, own.probability, f"yours, rank {own.rank:,}") for own in trial.guesses[:1]]
    for each in trial.predictions:
        text = readable_word(each.text)
        is_written = not ("##" in text or text.startswith("<0x") or set(text) <= set("␣↵⇥") or ANY_MASK.search(text))
        answers.append(_Answer(Item(asked.prompt, text) if is_written else None, each.shown, each.probability))
    return answers
