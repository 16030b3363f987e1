"""Puts a prompt into a model's own chat template, as the user's turn."""

import re
from datetime import date
from typing import Any

from kattr.engine.records.inputs import Chat
from kattr.prompts.continuing import gap_before_answer
from kattr.prompts.errors import KattrError

# A template that tells the date gets this one, or a prompt's scores would change overnight.
_TODAY = date(2024, 7, 26)
_ASKS_DATE = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_QUESTION = "kattr-question"
_REPLY = "kattr-reply"


class ChatFrame:
    def __init__(self, tokenizer: Any, chat: Chat) -> None:
        self._tokenizer = tokenizer
        self._template = _ASKS_DATE.sub(lambda call: repr(_TODAY.strftime(call[2])), tokenizer.get_chat_template())
        self._system = [{"role": "system", "content": chat.system}] if chat.system else []
        asked = self._rendered(_QUESTION)
        if _QUESTION not in asked or chat.system not in asked:
            lost = "system message" if _QUESTION in asked else "user's turn"
            raise KattrError(f"This model's chat template leaves out the {lost}.")
        self.question_start = asked.index(_QUESTION)
        # Some templates put a space before a reply, which they leave for the model to write.
        space = " " if self._rendered(_QUESTION, _REPLY).startswith(f"{asked} {_REPLY}") else ""
        self._reply = space + (chat.opening + gap_before_answer(chat.opening) if chat.opening else "")

    def before_answer(self, question: str) -> str:
        return self._rendered(question.rstrip(" ")) + self._reply

    def _rendered(self, question: str, reply: str = "") -> str:
        turns = [*self._system, {"role": "user", "content": question}]
        turns += [{"role": "assistant", "content": reply}] * bool(reply)
        try:
            return self._tokenizer.apply_chat_template(
                turns, chat_template=self._template, tokenize=False, add_generation_prompt=not reply
            )
        except Exception as error:  # a template raises what it likes
            raise KattrError(f"This model's chat template refuses the conversation: {error}") from None
