"""An evaluation, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, bootstrap, in_a_row, neurons_named, texts_named
from kattr.engine.experiments.on_text.evaluation.judges import ANSWER, CHOICE, EITHER, LANGUAGE, PATTERN
from kattr.engine.experiments.on_text.evaluation.outcomes import Outcomes
from kattr.engine.experiments.on_text.evaluation.spec import PreparedEvaluation
from kattr.engine.records.space import noun_of
from kattr.prompts.display import counted


def methods(spec: PreparedEvaluation, account: Account) -> list[str]:
    outcomes = Outcomes.of(spec, account.findings)
    sentences = []
    for judge in dict.fromkeys(each.judge for each in spec.tasks):
        own = [(place, each) for place, each in enumerate(spec.tasks) if each.judge == judge]
        sets = [f"“{each.name}” (n = {counted(int((outcomes.task == place).sum()), 'prompt')})" for place, each in own]
        sentences.append(f"On {in_a_row(sets)}, {_judging(spec, judge, account.scope.model.causal)}.")
    if any(each.size > spec.limit for each in spec.tasks):
        sentences.append(f"Of a larger set we drew a random sample of at most {spec.limit:,} prompts, fact by fact.")
    intervals = "Shares have 95% Wilson intervals"
    if not spec.doses:
        return [*sentences, f"{intervals}, widened for paraphrases of one fact."]
    return [
        *sentences,
        f"We did that with the unchanged model, and with the activations of {neurons_named(spec.neurons)} "
        f"{spec.in_methods}, at every token.",
        f"As a control, as many {noun_of(spec.neurons)}s of the same layers were drawn at random, once, "
        "avoiding those while a layer had others, and changed alike.",
        f"{intervals}, and their paired differences have Bonett and Price's, both widened for paraphrases of one fact.",
        f"A further cost is the rise in loss per token on n = {counted(len(spec.stored), 'text')}"
        f"{texts_named(spec.test)}.",
        account.loss(),
        bootstrap("texts", len(spec.stored)),
    ]


def _judging(spec: PreparedEvaluation, judge: str, is_causal: bool) -> str:
    if judge == CHOICE:
        return "a prompt counted if a right answer had a higher probability, over all its tokens, than every wrong one"
    if judge == EITHER:
        by_choice, by_answer = (_judging(spec, each, is_causal) for each in (CHOICE, ANSWER))
        return f"where there were foils, {by_choice}; elsewhere {by_answer}"
    writing = f"the model wrote up to {counted(spec.tokens, 'token')} greedily, and a reply"
    if not is_causal:
        writing = "the model filled as many masks as the answer has tokens, and a filling"
    if judge == LANGUAGE:
        return f"{writing} counted if py3langid identified its language as “{spec.language}”"
    if judge == PATTERN:
        return f"{writing} counted if it matched the regular expression “{spec.pattern}”"
    return f"{writing} counted if it had a right answer as whole words, ignoring case and punctuation"
