"""An inspection, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, neurons_named, sets_named
from kattr.engine.experiments.inspection.spec import PreparedInspection
from kattr.prompts.display import counted


def methods(spec: PreparedInspection, account: Account) -> list[str]:
    stored = spec.stored
    source = f" of {sets_named(spec.subjects)}" if spec.subjects else ""
    sentences = [
        f"We inspected {neurons_named(spec.neurons)}, reading its activation {account.place} "
        f"on {counted(len(stored.prompts), 'prompt')}{source}.",
        "The words that it promotes and suppresses are those whose logits its value vector directly changes most.",
    ]
    if any(each.score is not None for each in stored.prompts):
        sentences += [*account.scoring, account.selecting(spec.t, spec.p, spec.absolute)]
    if stored.scanned:
        texts = counted(stored.scanned.corpus.texts, "text")
        sentences.append(f"Its examples are the passages with its highest and lowest activations in a scan of {texts}.")
    return sentences
