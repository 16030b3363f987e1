"""Steered generation, as a paper's methods would tell it."""

from kattr.engine.experiments.account import Account, bootstrap, neurons_named, texts_named
from kattr.engine.experiments.on_text.generation.spec import Generation
from kattr.prompts.display import counted, shortened


def methods(spec: Generation, account: Account) -> list[str]:
    prompt = f"“{shortened(spec.prompt, 200)}”"
    task = f"filled the mask in {prompt}"
    if account.scope.model.causal:
        decoding = f"sampling at temperature {spec.temperature:g}" if spec.temperature else "decoding greedily"
        task = f"continued {prompt} by up to {counted(spec.tokens, 'token')}, {decoding}"
    return [
        f"The activations of {neurons_named(spec.neurons)} were {spec.in_methods} at every token.",
        f"With and without that change, the model {task}.",
        f"The cost of the change is the rise in loss per token on n = {counted(len(spec.stored), 'text')}"
        f"{texts_named(spec.test)}, a random sample of at most {spec.limit:,}.",
        account.loss(),
        bootstrap("texts", len(spec.stored)),
    ]
