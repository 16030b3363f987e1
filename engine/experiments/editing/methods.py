"""An edit, as a paper's methods would tell it."""

from collections import Counter

from kattr.engine.experiments.account import Account, in_a_row, sets_named
from kattr.engine.experiments.editing.spec import (
    OWN,
    PARAPHRASES,
    RELATION,
    ChangedNeurons,
    EditedGroup,
    Editing,
    Erasure,
    Update,
)
from kattr.engine.experiments.finding import required
from kattr.engine.experiments.job import UNRELATED
from kattr.prompts.display import counted

_TESTED = {
    OWN: "that it was made from",
    PARAPHRASES: "held out as paraphrases",
    RELATION: "of other facts in the relation",
    UNRELATED: "of unrelated facts",
}


def update_methods(spec: Update, account: Account) -> list[str]:
    old = next(each for each in required(EditedGroup, account.findings) if each.group == OWN and each.prompts)
    made = (
        f"To change one fact's answer from “{old.prompts[0].target}” to “{spec.to}”, we edited the value vectors of "
        "its neurons, after Dai et al. (2022), sparing any that over 10% of the sampled other facts of its relation "
        "use. Each vector v gained |v| × (8 × new - old), where new and old are the answers' unit output embeddings."
    )
    if account.scope.model.may_be_gated:
        made += " In a gated model that step takes the sign with which the neuron fires."
    return _methods(spec, account, made, "the new answer became the first prediction")


def erasure_methods(spec: Erasure, account: Account) -> list[str]:
    made = (
        "To erase the relation, we zeroed the value vectors of up to 20 neurons, those that most of its facts kept, "
        f"after Dai et al. (2022). The facts were a random sample with at most {counted(spec.limit, 'prompt')}."
    )
    return _methods(spec, account, made, "a right answer stopped being the first prediction")


def _methods(spec: Editing, account: Account, made: str, success: str) -> list[str]:
    counts: Counter[str] = Counter()
    for each in required(EditedGroup, account.findings):
        counts[each.group] += len(each.prompts)
    tested = [f"{counted(counts[group], 'prompt')} {words}" for group, words in _TESTED.items() if counts[group]]
    [changed] = required(ChangedNeurons, account.findings)
    sentences = [f"The prompts came from {sets_named(spec.subjects)}."] if spec.subjects else []
    if spec.known_only:
        sentences.append("Only prompts that the model gets right selected neurons.")
    # The steps' notes say what the edit did in this case, such as taking a shorter step.
    notes = dict.fromkeys(note for each in account.findings for note in each.notes)
    return [
        *sentences,
        *account.scoring,
        account.selecting(spec.t, spec.p, spec.absolute),
        made,
        f"The edit changed {counted(len(changed.neurons), 'neuron')}, and was tested on {in_a_row(tested)}.",
        *notes,
        f"A prompt counted as a success if {success}.",
        "Success rates have 95% Wilson intervals, allowing for clusters by fact.",
    ]
