"""What a model's name means in a workspace, and pinning a name on the hub afresh."""

from dataclasses import replace
from typing import NamedTuple

from kattr.engine.models.folder import fingerprint, is_folder
from kattr.engine.records.edits import EDIT_PREFIX
from kattr.engine.records.models import LIVE_PREFIX, Model, chosen_base, on_base, repository_of
from kattr.prompts.errors import KattrError
from kattr.store.store import Store


class Pinned(NamedTuple):
    model: str
    before: str | None  # its commit, if it had one
    commit: str

    @property
    def sentence(self) -> str:
        if self.before is None or self.before == self.commit:
            return f"{self.model} is at its newest commit, {self.commit[:12]}."
        earlier = _at_commit(self.model, self.before)
        return f"{self.model} has moved on to {self.commit[:12]}. The earlier scores are under {earlier}."


def known_model(store: Store, name: str, chat: bool) -> Model | None:
    """Returns the model that a name is known to mean, if any."""
    known = store.models.named(name, fingerprint(name))
    if known or not is_folder(name):
        return known
    # A folder that was identified without its chat template keeps its scores, unless some are of another template.
    known = store.models.named(name, fingerprint(name, with_template=False))
    return None if known and chat and store.models.has_chats(known) else known


def pin_afresh(store: Store, name: str) -> Pinned:
    from kattr.engine.models import hub  # huggingface_hub is slow to import

    if is_folder(name) or name.startswith((EDIT_PREFIX, LIVE_PREFIX)):
        raise KattrError("Only a name on huggingface.co is pinned. Other models are known by their content.")
    commit = hub.current_commit(name)
    if commit is None:
        raise KattrError(f"The hub gave no commit for '{name}', so it stays as it was. Check the name and the network.")
    known = store.models.named(name, fingerprint(name))
    before = known.revision.partition("+")[0] if known else None
    if known and before and before != commit:
        with store.db.writing():
            store.models.bind_name(replace(known, name=_at_commit(name, before)), fingerprint(name))
            store.models.unbind(name)
            if moved := store.models.find(f"hub:{commit}"):
                store.models.bind_name(replace(moved, name=name), "")
    return Pinned(name, before, commit)


def _at_commit(name: str, commit: str) -> str:
    return on_base(f"{repository_of(name)}@{commit}", chosen_base(name))
