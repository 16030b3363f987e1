"""Probabilities in many scripts, on real models, against plain transformers."""

import csv
import math
import random

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from kattr.engine.scoring.settings import DEFAULT_MODEL as MBERT
from kattr.prompts.items import make_item
from tests.support.accuracy import THOROUGH

pytestmark = pytest.mark.real_model
XLMR, PYTHIA, SMOL = "xlm-roberta-base", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = "<|im_start|>user\nWhat is the capital of Italy?<|im_end|>\n<|im_start|>assistant\n"
# From plain transformers on the whole sentence, each with half of its last digit.
RIGHT = {
    MBERT: [
        ("הוא נולד ב[MASK].", "לונדון", 0.4155, 5e-5),
        ("これは[MASK]です。", "パン", 5.3e-4, 5e-6),
        ("대한민국의 수도는 [MASK]이다.", "서울", 0.8304, 5e-5),
        ("[CLS] Rome is in [MASK] . [SEP]", "Italy", 0.572, 5e-4),
    ],
    XLMR: [
        ("日本の首都は[MASK]です。", "東京", 0.3834, 5e-5),
        ("The capital of Italy is [MASK].", "Rome", 0.3396, 5e-5),
    ],
    PYTHIA: [
        ("def f(x):\n    [MASK]", "return", 0.260, 5e-4),
        ("<|endoftext|>The Colosseum is in the city of [MASK]", "Rome", 0.00238, 5e-6),
    ],
    SMOL: [(CHAT + "[MASK]", "The", 0.826, 5e-4), (CHAT, "The", 0.826, 5e-4)],
}


@pytest.mark.parametrize("model", RIGHT)
def test_prompts_that_were_once_misread(score, model):
    items = [make_item({"prompt": prompt, "target": target}, lambda: True) for prompt, target, *_ in RIGHT[model]]
    _, results = score(*((item.prompt, item.target) for item in items), model=model, method="gradient")
    for result, (*_, probability, margin) in zip(results, RIGHT[model], strict=True):
        assert result.target.probability == pytest.approx(probability, abs=1.2 * margin)
        assert not result.token_warnings


def test_what_mbert_cannot_tell_apart_or_read(score):
    pairs = [
        ("Ayer él [MASK].", "habló", "hablo"),
        ("Die [MASK] kommen.", "Brüder", "Bruder"),
        ("Lui [MASK] qui.", "è", "e"),
    ]
    _, [*flagged, thai] = score(*pairs, ("เมืองหลวงของประเทศไทยคือ [MASK]", "Bangkok"), model=MBERT, method="gradient")
    assert all(each.indistinct and "prefers" not in " ".join(each.warnings) for each in flagged)
    assert "[UNK]" in thai.warnings[0] and "does not know" not in " ".join(thai.warnings)


@torch.no_grad()
def plain_log_probability(model, tokenizer, prompt, answer):
    start = prompt.index("[MASK]")
    sentence = tokenizer(prompt.replace("[MASK]", answer), return_tensors="pt")
    ids = sentence.input_ids[0]
    # Every token that covers one of the answer's characters, and a lone space before them.
    spans = [sentence.token_to_chars(place) for place in range(len(ids))]
    places = [
        place for place, span in enumerate(spans) if span and set(range(*span)) & set(range(start, start + len(answer)))
    ]
    if sentence.tokens()[places[0] - 1] == "▁":
        places.insert(0, places[0] - 1)
    masked = ids.clone()
    masked[places] = tokenizer.mask_token_id
    logits = model(masked[None]).logits[0, places].double()
    return logits.log_softmax(-1)[range(len(places)), ids[places]].sum().item()


@pytest.mark.parametrize("name", [MBERT, XLMR])
def test_seeded_rows_of_each_of_seventeen_languages(shared, score, workspace, name):
    files, items = sorted((shared / "data/bmlama17").glob("*.tsv")), []
    for file in files:
        _, *rows = csv.reader(file.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        sample = random.Random(file.stem).sample(rows, 20)[: None if THOROUGH else 3]
        items += [make_item({"prompt": row[0], "target": row[1]}) for row in sample]
    # Under the logit objective, no answer is too improbable to score.
    run, results = score(*((i.prompt, i.target) for i in items), model=name, method="gradient", objective="logit")
    assert all("cannot spell" in each.reason for each in workspace.store.runs.failures(run))

    model, tokenizer = AutoModelForMaskedLM.from_pretrained(name).eval(), AutoTokenizer.from_pretrained(name)
    compared = [each for each in results if each and not each.token_warnings]
    errors = [
        abs(
            math.expm1(
                each.target.log_probability
                - plain_log_probability(model, tokenizer, each.item.prompt, each.item.target)
            )
        )
        for each in compared
    ]
    flagged = len(items) - len(compared) - run.failed
    print(f"\n{name}: {len(compared)} compared, worst {max(errors):.1e}; {flagged} flagged, {run.failed} unspellable")
    assert len(files) == 17 and len(compared) > 0.9 * len(items)
    assert max(errors) < 1e-3
