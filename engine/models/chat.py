"""Puts a prompt into a model's own chat template, as the user's turn.

What stands before the answer is taken from a whole conversation, since a template may write more before a reply than
its generation prompt has: a space, or an empty block of reasoning.
"""

import re
from datetime import date
from typing import Any

from kattr.engine.records.inputs import Chat
from kattr.prompts.errors import KattrError
from kattr.prompts.turns import turns_in

# A template that tells the date gets this one, or a prompt's scores would change overnight.
_TODAY = date(2024, 7, 26)
_ASKS_DATE = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_QUESTION = "kattr-question"
_REPLY = "kattr-reply"
_TAG = re.compile(r"<[^<>\s]+>")
_FINAL_TAG = re.compile(r"</[^<>\s]+>\Z")
_THINK = "<think>"
_NO_REASONING = "<think>\n\n</think>\n\n"


class ChatFrame:
    """The text that a chat template writes around a prompt, up to where the answer begins."""

    def __init__(self, tokenizer: Any, chat: Chat) -> None:
        self._tokenizer = tokenizer
        self._chat = chat
        self._template = _ASKS_DATE.sub(lambda call: repr(_TODAY.strftime(call[2])), tokenizer.get_chat_template())
        self._system = [{"role": "system", "content": chat.system}] if chat.system else []
        asked = self._rendered(_QUESTION)
        if _QUESTION not in asked or chat.system not in asked:
            lost = "system message" if _QUESTION in asked else "user's turn"
            raise KattrError(f"This model's chat template leaves out the {lost}.")
        head, _, self._generation_prompt = asked.partition(_QUESTION)
        self.question_start = len(head)

        whole = self._rendered(_QUESTION, _REPLY)
        between_turns = re.search(f"{_QUESTION}(.*){_REPLY}", whole, re.DOTALL)
        self._between_turns = between_turns[1] if between_turns else self._generation_prompt
        # Mistral writes the system message only into the last turn, and so drops it once there is a reply.
        self._has_stable_head = bool(between_turns) and whole.startswith(head + _QUESTION)
        if _THINK in self._generation_prompt and _THINK not in self._between_turns:
            # DeepSeek-R1 makes the model reason first, and drops the reasoning from a finished conversation.
            self._between_turns += _NO_REASONING
            self._has_stable_head = False

    def before_answer(self, question: str, answer: str) -> str:
        text = self._before_reply(question.rstrip(" "))
        opening = self._chat.opening_before(answer)
        tag = _TAG.match(opening)
        if tag and tag[0] in self._between_turns:  # the opening has its own block, in place of the template's
            text = text[: text.rindex(tag[0])]
            closing = _FINAL_TAG.search(self._chat.opening)
            if closing:
                opening += self._between_turns.partition(closing[0])[2]
        return text + opening

    def _before_reply(self, question: str) -> str:
        if self._has_stable_head:
            return self._rendered(question, _REPLY).rpartition(_REPLY)[0]
        return self._rendered(question).removesuffix(self._generation_prompt) + self._between_turns

    def _rendered(self, question: str, reply: str = "") -> str:
        turns = [turn._asdict() for turn in turns_in(question)]
        if turns[0]["role"] != "system":  # A conversation's own message takes the place of the chat's.
            turns = [*self._system, *turns]
        if reply:
            turns.append({"role": "assistant", "content": reply})
        try:
            return self._tokenizer.apply_chat_template(
                turns, chat_template=self._template, tokenize=False, add_generation_prompt=not reply
            )
        except Exception as error:  # A template can raise any exception.
            raise KattrError(f"This model's chat template refuses the conversation: {error}") from None
