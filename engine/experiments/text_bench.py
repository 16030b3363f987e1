"""What an experiment's steps can do with plain text."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from kattr.engine.models.checkpoint import read_generation_config
from kattr.engine.models.folder import generation_file
from kattr.engine.models.network import Network
from kattr.engine.models.source import ModelSource
from kattr.engine.models.steering import steered
from kattr.engine.records.scans import WINDOW, WINDOWS_A_TEXT, Corpus, Passage, Tally
from kattr.engine.records.tokens import token_texts
from kattr.engine.scoring.batching import capacity
from kattr.engine.scoring.texts import losses, passes
from kattr.engine.scoring.texts.tallying import tally_of
from kattr.engine.scoring.texts.writing import replies_to
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK
from kattr.store.scan_files import ScanFiles

# The budget is in token-layers of a backward pass. A forward pass keeps one layer at a time, but more of it.
_COST_OF_A_TOKEN = 8
_FLOATS_PER_LOGIT = 3
_LOSS_TOKENS = 128  # of a text, from its start


@dataclass(frozen=True)
class TextBench:
    network: Network
    source: ModelSource
    files: ScanFiles
    budget: int

    @property
    def capacity(self) -> int:
        return capacity(self.budget)

    @property
    def lacks_gate(self) -> bool:
        return self.network.gated and not self.network.gates

    def tally(self, corpus: Corpus, start: int, stop: int) -> Tally:
        """Returns every neuron's statistics over the texts that start between these bytes of the corpus."""
        passages = [
            passage._replace(group=group, place=offset * WINDOWS_A_TEXT + number)
            for offset, group, text in self.files.texts(corpus, start, stop)
            for number, passage in enumerate(self._passages(corpus, text, WINDOW))
        ]
        unknown_id = self.source.plain_tokeniser.pretrained.unk_token_id
        return tally_of(self.network, passages, len(corpus.groups), self.budget // _COST_OF_A_TOKEN, unknown_id)

    def passage_at(self, corpus: Corpus, place: int, window: int) -> tuple[Passage, str]:
        """Returns the passage at a tally's `place`, and the whole text that it is from."""
        offset, number = divmod(place, WINDOWS_A_TEXT)
        [(_, group, text)] = self.files.texts(corpus, offset, offset + 1)
        return self._passages(corpus, text, window)[number]._replace(group=group), text

    def _passages(self, corpus: Corpus, text: str, window: int) -> list[Passage]:
        if not corpus.replies:
            return self.source.plain_tokeniser.passages(text, window)
        prompt, _, reply = text.partition(MASK)
        return [self.source.tokeniser_for(corpus.chat).reply_passage(prompt + MASK, reply)]

    def whole_passage(self, text: str) -> Passage:
        passages = self.source.tokeniser.passages(text)
        if not passages:
            raise KattrError("The model reads no token in this text.")
        first, *later = passages
        self.source.tokeniser.check_room(len(first.token_ids) + sum(len(each.token_ids[each.own]) for each in later))
        return first

    def decoded(self, token_ids: Sequence[int]) -> str:
        return self.source.plain_tokeniser.pretrained.decode(token_ids, skip_special_tokens=True)

    def pieces(self, passage: Passage) -> list[str]:
        return token_texts(self.source.tokeniser.spell(passage.token_ids))

    def activations(self, passage: Passage, neurons: np.ndarray) -> list[float]:
        values = passes.activations_on(self.network, passage, neurons)
        if not np.isfinite(values).all():
            raise KattrError("The model gave NaN or infinity on this text.")
        return values.tolist()

    def steered(
        self, neurons: np.ndarray, dose: float | np.ndarray, is_fixed: bool = False, of_heads: bool = False
    ) -> AbstractContextManager[None]:
        return steered(self.network, neurons, dose, is_fixed, of_heads)

    def continuations(
        self, prompts: Sequence[Sequence[int]], tokens: int, temperature: float = 0, seed: int = 0
    ) -> list[tuple[str, bool]]:
        """Returns what the model writes after each prompt, and whether that was cut at the limit."""
        tokenizer = self.source.tokeniser.pretrained
        self.source.tokeniser.check_room(max(map(len, prompts), default=0) + tokens)
        if file := generation_file(self.source.name):  # it is no part of the model's identity, and may have changed
            self.network.model.generation_config = read_generation_config(file)
        written = replies_to(self.network, tokenizer, prompts, tokens, self.budget, temperature, seed)
        return [
            (self._text_after(own, each.token_ids), each.is_cut) for own, each in zip(prompts, written, strict=True)
        ]

    def _text_after(self, prompt: Sequence[int], written: Sequence[int]) -> str:
        """Decodes the prompt too, since some vocabularies would otherwise lose the reply's first space."""
        start = self.decoded(prompt)
        whole = self.decoded([*prompt, *written])
        return whole[len(start) :] if whole.startswith(start) else self.decoded(written)

    def losses(self, texts: Sequence[str], seed: int) -> tuple[list[float], list[int]]:
        """Returns each text's summed loss over its start, and its token count. The seed picks the tokens to mask."""
        tokeniser = self.source.plain_tokeniser
        firsts = {place: own[0] for place, text in enumerate(texts) if (own := tokeniser.passages(text, _LOSS_TOKENS))}
        rng = np.random.default_rng(seed)
        hidden = [
            np.arange(1, len(each.token_ids)) if tokeniser.causal else losses.hidden_places(each, rng)
            for each in firsts.values()
        ]
        logits = _FLOATS_PER_LOGIT * len(self.network.unembedding.weight) / self.network.floats_per_token_layer
        most_tokens = int(self.budget / (_COST_OF_A_TOKEN + logits * tokeniser.causal))
        mask = None if tokeniser.causal else tokeniser.pretrained.mask_token_id
        sums = np.zeros(len(texts))
        counts = np.zeros(len(texts), int)
        sums[[*firsts]] = losses.losses(self.network, [*firsts.values()], hidden, mask, most_tokens)
        counts[[*firsts]] = [len(each) for each in hidden]
        return sums.tolist(), counts.tolist()
