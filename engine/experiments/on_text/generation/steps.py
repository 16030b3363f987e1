"""The steps of steered generation: one for the unchanged model, and one for each dose."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.experiments.on_text.generation.spec import Generation, PreparedGeneration, Steered, config_hash_of
from kattr.engine.experiments.on_text.sources import sample_of, texts_from
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.space import neurons_in_brief
from kattr.prompts.display import shortened
from kattr.prompts.errors import KattrError
from kattr.prompts.items import STAND_IN, make_item
from kattr.prompts.texts import GroupedText

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def prepare(spec: Generation, context: Context) -> Prepared:
    continues = not context.model or context.model.causal
    _prompt(spec, continues)
    if not continues and (spec.tokens, spec.temperature) != (Generation.fields()["tokens"].default, 0):
        raise KattrError("'tokens' and 'temperature' have no effect on a masked model, which only fills its mask.")
    spec = msgspec.structs.replace(spec, test=spec.test or (context.assorted_facts(),))
    texts = (GroupedText("", each.text) for each in texts_from(context, spec.files, spec.subjects, ""))
    sample = sample_of(texts, spec.limit, spec.seed).get("")
    if not sample:
        raise KattrError("There is no other text to measure the cost on.")
    name = f"steer {neurons_in_brief(spec.neurons)} in {shortened(spec.prompt, 40)}"
    config_hash = config_hash_of(context.store, context.settings.model)
    spec = PreparedGeneration.prepared(spec, stored=tuple(sample), config_hash=config_hash)
    return Prepared(name, spec, [context.frozen("(steered)", [])])


def plan(bench: Bench, spec: PreparedGeneration) -> list[Step]:
    tokeniser = bench.tokeniser
    prompt = _prompt(spec, tokeniser.causal)
    asked = tokeniser.read_unanswered(prompt).query
    target = tokeniser.encode(prompt, spec.target.strip()) if spec.target.strip() else None

    @cache
    def usual() -> Query:
        return replace(asked, answers=((bench.likeliest(asked),),))

    def step(dose: float | None) -> Finding:
        queries = [usual(), target] if target else [usual()]
        neurons = np.zeros(0, int) if dose is None else bench.space.ravel(spec.neurons)
        texts = bench.texts
        with texts.steered(neurons, dose or 0, bool(spec.value)):
            first, *of_target = bench.answer_stats([Scaling(each) for each in queries])
            text = first.predictions[0].text
            if tokeniser.causal:
                text = texts.continuation(asked.token_ids, spec.tokens, spec.temperature, spec.seed)
            losses = texts.losses(spec.stored, spec.seed)
        followed = of_target[0].probability if of_target else None
        return Finding(Steered(dose, text, first.predictions, first.probability, followed, *losses))

    return [partial(step, dose) for dose in (None, *dict.fromkeys(spec.doses))]


def _prompt(spec: Generation, continues: bool) -> str:
    target = spec.target if spec.target.strip() else STAND_IN
    return make_item({"prompt": spec.prompt, "target": target}, lambda: continues).prompt
