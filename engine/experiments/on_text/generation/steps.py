"""The steps of steered generation: one for the unchanged model, and one for each dose."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from kattr.engine.experiments.finding import Finding, Step
from kattr.engine.experiments.job import Context, Prepared
from kattr.engine.experiments.on_text.generation.spec import Generation, Steered
from kattr.engine.experiments.on_text.steering import steering_by, with_texts_and_scan
from kattr.engine.models.query import Query, Scaling
from kattr.engine.records.space import neurons_in_brief
from kattr.prompts.display import shortened
from kattr.prompts.errors import KattrError
from kattr.prompts.items import STAND_IN, make_item

if TYPE_CHECKING:
    from kattr.engine.experiments.bench import Bench


def prepare(spec: Generation, context: Context) -> Prepared:
    continues = not context.model or context.model.causal
    _prompt(spec, continues)
    if not continues and (spec.tokens, spec.temperature) != (Generation.fields()["tokens"].default, 0):
        raise KattrError("'tokens' and 'temperature' have no effect on a masked model, which only fills its mask.")
    spec = with_texts_and_scan(spec, context, spec.limit)
    name = f"steer {neurons_in_brief(spec.neurons)} in {shortened(spec.prompt, 40)}"
    return Prepared(name, spec, [context.frozen("(steered)", [])])


def plan(bench: Bench, spec: Generation) -> list[Step]:
    tokeniser = bench.tokeniser
    prompt = _prompt(spec, tokeniser.causal)
    asked = tokeniser.read_unanswered(prompt).query
    target = tokeniser.encode(prompt, spec.target.strip()) if spec.target.strip() else None

    steered = steering_by(bench, spec)
    chosen = bench.space_of(spec.neurons).ravel(spec.neurons)

    @cache
    def usual() -> Query:
        return replace(asked, answers=((bench.likeliest(asked),),))

    def step(dose: float | None) -> Finding:
        queries = [usual(), target] if target else [usual()]
        texts = bench.texts
        with steered(chosen, dose):
            first, *of_target = bench.answer_stats([Scaling(each) for each in queries])
            text = first.predictions[0].text
            if tokeniser.causal:
                [(text, _)] = texts.continuations([asked.token_ids], spec.tokens, spec.temperature, spec.seed)
            losses = texts.losses(spec.stored, spec.seed)
        followed = of_target[0].probability if of_target else None
        return Finding(Steered(dose, text, first.predictions, first.probability, followed, *losses))

    return [partial(step, dose) for dose in (None, *spec.doses)]


def _prompt(spec: Generation, continues: bool) -> str:
    target = spec.target if spec.target.strip() else STAND_IN
    return make_item({"prompt": spec.prompt, "target": target}, lambda: continues).prompt
