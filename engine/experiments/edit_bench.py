"""The part of a bench that finds an update at a fact's subject."""

from collections.abc import Sequence
from dataclasses import dataclass

from kattr.engine.models.network import Network
from kattr.engine.models.query import Query
from kattr.engine.models.source import ModelSource
from kattr.engine.records.places import SUBJECT
from kattr.engine.scoring.editing.aiming import Aim, aim_at
from kattr.engine.scoring.editing.keys import Background, activations_in
from kattr.engine.scoring.editing.lookalikes import lookalikes
from kattr.engine.scoring.words import moving_query
from kattr.prompts.items import Item

_TEXTS_IN_A_CHAT = 8


@dataclass(frozen=True)
class EditBench:
    network: Network
    source: ModelSource
    budget: int

    def at_subject(self, item: Item, plain: bool = False) -> Query:
        """Returns the item's query, whose moved positions are its subject's. `plain` leaves out any chat."""
        return moving_query(self.source.plain_tokeniser if plain else self.source.tokeniser, item, SUBJECT)

    def aim(self, alone: Sequence[Query], behind: Sequence[Query], essence: Query, layer: int) -> Aim:
        """The lookalikes stand only `behind` openings, so that none is a prompt that may judge the edit."""
        others = lookalikes(self.network, self.source.tokeniser, behind)
        return aim_at(self.network, [*alone, *behind], essence, others, layer, self.budget)

    def background(self, texts: Sequence[str], layer: int) -> Background:
        """In a chat, some texts are also asked as prompts, since an update must leave the template's tokens alone."""
        plain, own = self.source.plain_tokeniser, self.source.tokeniser
        passages = [each for text in texts for each in plain.passages(text)]
        if own is not plain:
            passages += [each for text in texts[:_TEXTS_IN_A_CHAT] for each in own.passages(text)]
        return Background(activations_in(self.network, passages, layer, self.budget))
