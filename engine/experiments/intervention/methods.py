"""An intervention, as a paper's methods would tell it."""

from kattr.engine.analysis.intervals import FEWEST_FOR_INTERVAL
from kattr.engine.experiments.account import Account, bootstrap, neurons_named, sampling, sets_named
from kattr.engine.experiments.finding import required
from kattr.engine.experiments.intervention.spec import IntervenedFact, Intervention
from kattr.engine.records.space import noun_of
from kattr.prompts.display import counted

_DAI = (
    "Following Dai et al. (2022), a prompt selected the neurons with at least 0.2 times its highest score. A fact kept "
    "those that at least three of its prompts, and a share P of them, selected; P started at 70% and was tuned for "
    "each relation towards two to five neurons a fact."
)


def methods(spec: Intervention, account: Account) -> list[str]:
    facts = [fact for fact in required(IntervenedFact, account.findings) if fact.neurons]
    prompts = [prompt for fact in facts for prompt in fact.prompts]
    sentences = sampling(spec, whole_facts=True)
    if not spec.neurons:
        sentences += [*account.scoring, _DAI if spec.dai else account.selecting(spec.t, spec.p, spec.absolute)]
    if spec.source:
        sentences.append(f"Each fact's neurons were selected on its prompts in {sets_named([spec.source])}.")
    noun = noun_of(spec.neurons)
    whose = neurons_named(spec.neurons) if spec.neurons else "each fact's neurons"
    sentences += [
        f"We multiplied the activations of {whose} by {spec.scale:g} {account.place}, "
        f"on n = {counted(len(prompts), 'prompt')} of {counted(len(facts), 'fact')}.",
        "The effect is the relative change in the answer's mean probability.",
        f"As controls, we scaled as many random {noun}s from the same layers, and as many of the most active {noun}s.",
    ]
    if spec.unrelated and any(fact.unrelated for fact in facts):
        sentences.append(
            f"For each fact we also scaled the chosen {noun}s on up to 8 prompts of {sets_named([spec.unrelated])} "
            "that share no answer, subject or relation with it."
        )
    if any(prompt.other_fact is not None for prompt in prompts):
        sentences.append("A further control scaled the neurons of another fact of the selecting set.")
    units = ("facts", len(facts)) if len(facts) >= FEWEST_FOR_INTERVAL else ("prompts", len(prompts))
    sentences.append(bootstrap(*units))
    if any(prompt.margins for prompt in prompts):
        sentences.append("The share of pairs that are right has a 95% Wilson interval, allowing for clusters by fact.")
    return sentences
