"""An edit, as a paper's methods would tell it."""

from collections.abc import Sequence

from kattr.engine.experiments.account import Account, in_a_row, sets_named
from kattr.engine.experiments.editing.measures import (
    NEIGHBOURS,
    OWN,
    PARAPHRASES,
    ChangedNeurons,
    EditedGroup,
    Judged,
    prompts_in,
)
from kattr.engine.experiments.editing.spec import DAI, DENSE, NEURONS, Editing, Erasure, Trial, Update, layer_of
from kattr.engine.experiments.finding import required
from kattr.engine.experiments.job import UNRELATED
from kattr.prompts.display import counted

_TESTED = {
    OWN: "that it was made from",
    PARAPHRASES: "held out as paraphrases",
    NEIGHBOURS: "of neighbouring facts",
    UNRELATED: "of unrelated facts",
}
_JUDGED = (
    "Efficacy and paraphrase success are the shares of edited and held-out prompts on which the new answer is likelier "
    "than the old. Neighbourhood success is the share of other facts' prompts on which their own answer is likelier "
    "than the new one, measured also behind the edited sentence (Hoelscher-Obermaier et al., 2023). An answer's "
    "probability is that of all its tokens."
)
_INTERVALS = "Shares have 95% Wilson intervals, allowing for clusters by fact."


def update_methods(spec: Update, account: Account) -> list[str]:
    old = prompts_in(OWN, required(EditedGroup, account.findings))[0].target
    opening = f"We changed one fact's answer from “{old}” to “{spec.new}”."
    return _methods(spec, account, [opening, *_ways(spec, [spec.way], account)], _JUDGED)


def erasure_methods(spec: Erasure, account: Account) -> list[str]:
    made = (
        "To erase the relation, we zeroed the value vectors of up to 20 neurons, those that most of its facts kept, "
        f"after Dai et al. (2022). The facts were a random sample with at most {counted(spec.limit, 'prompt')}."
    )
    success = "A prompt counted as a success if a right answer stopped being the first prediction."
    return _methods(spec, account, [*_selecting(spec, account), made], success)


def trial_methods(spec: Trial, account: Account) -> list[str]:
    judged = [each for each in required(Judged, account.findings) if each.way == spec.way[0]]
    facts = counted(judged[-1].edits if spec.cumulative else len(judged), "fact")
    how = "each on top of those before it" if spec.cumulative else "each alone"
    known = " that the model gets right" if spec.known_only else ""
    return [
        f"We updated {facts}{known}, {how}, drawn at random from {sets_named(spec.subjects)}.",
        *_ways(spec, spec.way, account),
        *_notes(account),
        _JUDGED,
        _loss(account),
        _INTERVALS,
    ]


def _ways(spec: Update | Trial, ways: Sequence[str], account: Account) -> list[str]:
    sentences = []
    layer = layer_of(spec, account.scope.model.space.layers)
    if NEURONS in ways or DENSE in ways:
        sentences.append(
            f"As in ROME (Meng et al., 2022), we sought a vector d that gives the new answer when it is added to the "
            f"feed-forward output of layer {layer} (counted from 0) at the "
            "subject's last token, by up to 25 steps of Adam over the edited prompts behind five neutral sentences, "
            "with a KL term on “SUBJECT is a” and a norm of at most 4 times the output's. With k the mean activations "
            "there, and C their second moment over 3,000 words of model-written text and, at nine times the weight, 75 "
            "lookalikes (those prompts with the subject's tokens replaced by near ones in embedding), plus 0.1 of "
            "its median diagonal, the value vector of each neuron i in a set S gained d·uᵢ / (u·k), "
            "where u = C⁻¹k within S."
        )
    if NEURONS in ways:
        count = min(spec.count, account.scope.model.space.width)
        sentences.append(f"S was {counted(count, 'neuron')}, chosen greedily for the largest k·C⁻¹k.")
    if DENSE in ways:
        sentences.append("For the dense update, S was the whole layer.")
    if DAI in ways:
        sentences += _selecting(spec, account)
        sentences.append(
            "After Dai et al. (2022), we edited the value vectors of a fact's neurons, sparing any that over 10% of "
            "the sampled other facts of its relation use. Each vector v gained |v| × (8 × new - old), where new and "
            "old are the answers' unit output embeddings."
        )
        if account.scope.model.may_be_gated:
            sentences.append(
                "In a gated model that step takes the sign with which the neuron fires, and is divided by up to 32 "
                "where the edited prompts then fare better."
            )
    return sentences


def _selecting(spec: Editing | Trial, account: Account) -> list[str]:
    known = ["Only prompts that the model gets right selected neurons."] if spec.known_only else []
    return [*known, *account.scoring, account.selecting(spec.t, spec.p, spec.absolute)]


def _methods(spec: Editing, account: Account, made: Sequence[str], success: str) -> list[str]:
    measured = required(EditedGroup, account.findings)
    counts = {words: len(prompts_in(group, measured)) for group, words in _TESTED.items()}
    tested = [f"{counted(count, 'prompt')} {words}" for words, count in counts.items() if count]
    [changed] = required(ChangedNeurons, account.findings)
    return [
        *([f"The prompts came from {sets_named(spec.subjects)}."] if spec.subjects else []),
        *made,
        f"The edit changed {counted(len(changed.neurons), 'neuron')}, and was tested on {in_a_row(tested)}.",
        *_notes(account),
        success,
        _loss(account),
        _INTERVALS,
    ]


def _notes(account: Account) -> list[str]:
    """The steps' notes say what was done in this case, such as taking a shorter step."""
    return [*dict.fromkeys(note for each in account.findings for note in each.notes)]


def _loss(account: Account) -> str:
    return f"{account.loss()} The texts are 12 model-written ones that took no part in making an edit."
