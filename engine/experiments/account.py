"""What is known of a finished run, and the sentences of a paper's methods that several jobs share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL, RESAMPLES
from kattr.engine.experiments.finding import Finding
from kattr.engine.experiments.spec import Sampling, Spec
from kattr.engine.records.models import Scope
from kattr.engine.records.places import ALL, ANSWER, SUBJECT, TWIN, ZERO
from kattr.engine.records.sets import StoredSet
from kattr.engine.records.space import Unit, are_heads, neuron_names
from kattr.engine.scoring.approximation import held_norm_cautions, is_approximate
from kattr.engine.scoring.methods import METHODS
from kattr.engine.scoring.rules import ALONG_INPUT
from kattr.engine.scoring.settings import Settings
from kattr.prompts.display import counted

_MOST_NAMED = 10
_OBJECTIVES = {
    "probability": "the answer's probability",
    "log-probability": "the answer's log-probability",
    "logit": "the sum of the answer's logits",
    "margin": "the margin (the log-probability of any right answer less that of any foil)",
    "difference": "the probability of any right answer less that of any foil",
}
_PLACES = {ANSWER: "at the answer's position", SUBJECT: "at the subject's tokens", ALL: "at every token"}
_BASELINES = {
    ZERO: "zero",
    TWIN: "their values on a counterfactual prompt",
    SUBJECT: "their values when the subject's embeddings are replaced by the mean embedding",
}
_CANDIDATES = "among the 24 with the highest gradient × activation"
_METHODS = {
    "ig": "by integrated gradients of {objective}, moving one layer's activations at a time from {baseline} to their "
    "actual values",
    "ig-input": "by integrated gradients of {objective} along the input embeddings, with activations measured from "
    "{baseline}",
    "gradient": "by gradient × activation for {objective}, with activations measured from {baseline}",
    "activation": "by their activations (in a gated model, the absolute values)",
    "ablation": "by the fall in {objective} when each alone is zeroed, " + _CANDIDATES,
    "shapley": "by their Shapley values for {objective}, estimated from 4 orders and their reverses, " + _CANDIDATES,
}
_RULES = {
    "auto": "kattr's rule 'auto', which refines Simpson's rule for each prompt and layer",
    "eleuther": "20 evenly spaced points from 0 to 1",
    "dai": "20 evenly spaced points from 0 to 19/20",
}


@dataclass(frozen=True)
class Account:
    scope: Scope
    settings: Settings
    findings: Sequence[Finding]
    has_fast_path: bool

    @property
    def objective(self) -> str:
        return _OBJECTIVES.get(self.settings.objective, f"the objective '{self.settings.objective}'")

    @property
    def place(self) -> str:
        return _PLACES[self.settings.at]

    @property
    def second_run(self) -> str:
        """What the model reads in the run that a prompt is set against."""
        if self.settings.baseline == TWIN:
            return "a counterfactual prompt"
        return "the prompt with its subject's embeddings replaced by the mean embedding"

    @property
    def scoring(self) -> list[str]:
        """How the neurons were scored."""
        settings = self.settings
        how = _METHODS.get(settings.method, "for {objective}, by the method '{method}'")
        how = how.format(objective=self.objective, baseline=_BASELINES[settings.baseline], method=settings.method)
        sentences = [
            f"Feed-forward neurons (the inputs of each layer's down projection) were scored {self.place} {how}."
        ]
        if METHODS[settings.method].has_rule:
            sentences.append(f"The integral was approximated with {self.rule}.")
        if held_norm_cautions(self.scope):
            sentences.append("For these scores, the divisor of the norm after the layer was held at its clean value.")
        return sentences

    @property
    def rule(self) -> str:
        rule = self.settings.rule
        if self.settings.method == "ig-input" and rule in ("auto", "quick"):
            rule = ALONG_INPUT
        if rule.startswith("gauss:"):
            return counted(int(rule.removeprefix("gauss:")), "Gauss-Legendre node")
        if rule.startswith("left:"):
            steps = int(rule.removeprefix("left:"))
            return f"{counted(steps, 'evenly spaced point')} from 0 to {steps - 1}/{steps}"
        if is_approximate(self.scope) and self.has_fast_path:
            return "kattr's coarse rule 'quick', which takes two or three points and approximates the model there"
        return _RULES["auto" if rule == "quick" else rule]

    def selecting(self, t: float, p: float, absolute: bool = False) -> str:
        scores = "score" if self.settings.at == ANSWER else "score, summed over tokens,"
        threshold = f"{t:g}" if absolute else f"t = {t:g} times the prompt's highest"
        return (
            f"A prompt selected the neurons whose {scores} exceeded {threshold}, "
            f"and a fact kept those that more than P = {p * 100:g}% of its prompts selected."
        )

    def loss(self) -> str:
        """How the loss on a text is measured."""
        tokens = "each next token" if self.scope.model.causal else "a random 15% of the tokens, which were masked"
        return f"The loss is the cross-entropy of {tokens}, within the first 128 tokens of a text."


def plain_methods(spec: Spec, account: Account) -> list[str]:
    """The sentences of a job that declares none."""
    summary = (type(spec).__doc__ or type(spec).__name__).strip().splitlines()[0]
    sentences = sampling(spec) if isinstance(spec, Sampling) else []
    sentences.append(f"We ran the experiment “{summary.rstrip('.')}”.")
    chosen = [
        f"{name} {text}" for name in spec.fields() if name not in spec.unused() and (text := spec.choice_in_words(name))
    ]
    return [*sentences, f"Its choices were: {', '.join(chosen)}."] if chosen else sentences


def sampling(spec: Sampling, whole_facts: bool = False) -> list[str]:
    sentences = [f"The prompts came from {sets_named(spec.subjects)}."]
    if spec.known_only:
        sentences.append("Only prompts that the model gets right were used.")
    if sum(each.size for each in spec.subjects) > spec.limit:
        unit = ", fact by fact" if whole_facts else ""
        sentences.append(f"We drew a random sample of at most {counted(spec.limit, 'prompt')}{unit}.")
    return sentences


def bootstrap(units: str, count: int) -> str:
    if count < FEWEST_FOR_INTERVAL:
        return f"There were too few {units} for an interval."
    return f"Intervals are 95% percentile bootstrap intervals over {units}, from {RESAMPLES:,} resamples."


def sets_named(sets: Sequence[StoredSet]) -> str:
    size = counted(sum(each.size for each in sets), "prompt")
    if len(sets) > _MOST_NAMED:
        return f"{len(sets):,} sets ({size})"
    return f"the set{'s' if len(sets) > 1 else ''} {in_a_row([f'“{each.name}”' for each in sets])} ({size})"


def texts_named(sources: Sequence[str | StoredSet]) -> str:
    """Returns " from" and the sources' names, or "" if they are not known. A file's folder is left out."""
    names = [f"“{each.name if isinstance(each, StoredSet) else Path(each).name}”" for each in sources]
    if len(names) > _MOST_NAMED:
        return f" from {len(names):,} sources"
    return f" from {in_a_row(names)}" if names else ""


def neurons_named(neurons: Sequence[Unit]) -> str:
    noun = "attention head" if are_heads(neurons) else "feed-forward neuron"
    if len(neurons) > _MOST_NAMED:
        return f"{len(neurons):,} chosen {noun}s"
    names = in_a_row(neuron_names(neurons).split())
    return f"the {noun}{'s' if len(neurons) > 1 else ''} {names} (layer:index, counted from 0)"


def in_a_row(words: Sequence[str]) -> str:
    *earlier, last = words
    return f"{', '.join(earlier)} and {last}" if earlier else last


def pairs_drawn(spec: Sampling, test: StoredSet | None, noun: str, trained: int, tested: int) -> str:
    known = " Only pairs that the model gets right were used." if spec.known_only else ""
    source = sets_named([test]) if test else "the other part of a random split"
    return (
        f"We drew {counted(trained, 'pair')} from {sets_named(spec.subjects)} to find a {noun} on, "
        f"and n = {tested:,} from {source} to judge it on.{known}"
    )
