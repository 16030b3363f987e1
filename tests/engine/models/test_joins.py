"""How an answer joins its prompt, its opening and its chat template."""

import json
from pathlib import Path

import pytest
import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from kattr.engine import KattrError, Lab
from kattr.engine.models.tokeniser import Tokeniser
from kattr.engine.records.inputs import Chat, checked_opening
from kattr.prompts.items import make_item
from tests.support.plain_text import sentences
from tests.support.tiny import save_byte_level

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"
TEXTS = [
    'He called it "|Rome', 'He called it "big" and| Rome', '{"capital": "|Rome', '{"capital":"|Rome',
    'She said "Stop,"| loudly', "He called it “|Rome", "He called it “big”| today", "Er sagte „|Rom",
    "Er sagte „gut“| und", "Он сказал «|Рим", "Il dit « oui »| et", "He called it '|Rome", "It's 'big'| today",
    "It is the dogs'| bowl", "La capitale de l'|Italie", 'It is 6"| long', "The city (|Rome", "It is **|Rome",
    "**Answer:**| Rome", "It is _|Rome", "It is _big_| today", "Call `|print", "Call `print`| now", "It is well-|known",
    "France -| Paris", "It fell to -|5", "It is and/|or", "It costs $|5", "It costs €|5", "Dijo: ¿|Dónde",
    "From 1743 until 17|44", "In 1743| Paris", "The sum is| 44", "Hello|,", "It is John|'s", "The capital is| Paris",
    "* **Capital of Italy:**| Rome", "The dogs' owner said 'stop'| twice", "In the '90s he said 'no'| twice",
    "In the '90s he said '|no", "Set my_var to _big_| today", '["a","|b', "6 *| 7", "12 /| 4", "10 -| 5",
]  # fmt: skip


@pytest.mark.parametrize("text", TEXTS)
def test_an_answer_follows_its_prompt_or_opening_as_in_real_text(text):
    before, _, rest = text.partition("|")
    answer = rest.strip()
    for typed in (before, before + "  "):
        item = make_item({"prompt": typed, "target": answer}, lambda: True)
        assert item.prompt.replace("[MASK]", item.target) == before + rest
    assert Chat(opening=checked_opening(before)).opening_before(answer) + answer == before + rest


@pytest.mark.parametrize(
    ("prompt", "target", "stored"),
    [
        ("1 2 3", " 4", "1 2 3 [MASK]"),
        ("1 2 3 [MASK]", "4", "1 2 3 [MASK]"),
        ("The highe[MASK]", "st", "The highe[MASK]"),
        ("It is[MASK].", " Rome", "It is [MASK]."),
        ("[MASK] is big.", " Rome", "[MASK] is big."),
    ],
)
def test_what_was_typed_decides(prompt, target, stored):
    item = make_item({"prompt": prompt, "target": target}, lambda: True)
    assert (item.prompt, item.target) == (stored, target.strip())


def test_so_it_does_in_an_opening():
    joined = {"1 2 3 ": "1 2 3 4", "1 2 3 <mask>": "1 2 3 4", "No[MASK].": "No4", "A:\n\n": "A:\n\n4", " [MASK]": " 4"}
    for typed, text in joined.items():
        opening = checked_opening(typed)
        assert Chat(opening=opening).opening_before("4") + "4" == text and checked_opening(opening) == opening
    assert checked_opening("It is ") == "It is"  # so both share their scores
    with pytest.raises(KattrError, match="only at its end"):
        checked_opening("It is [MASK] today")


def template(turn, prompt, start="", end=""):
    """`turn` writes the message `m`, and `prompt` is the generation prompt."""
    return f"{start}{{% for m in messages %}}{turn}{{% endfor %}}{{{{ {prompt!r} if add_generation_prompt }}}}{end}"


_SYSTEM = "{% set system = messages[0].content + '\n\n' if messages[0].role == 'system' else '' %}"
_CHAT_ML = "<|im_start|>{{ m.role }}\n%s{{ m.content }}<|im_end|>\n"
_MISTRAL = (
    "{%% if m.role == 'user' %%}[INST]%s{{ system if loop.last }}{{ m.content }}[/INST]"
    "{%% elif m.role == 'assistant' %%}%s{{ m.content | trim }}</s>{%% endif %%}"
)
_THINKS = "{{ '<think>\n\n</think>\n\n' if m.role == 'assistant' and loop.last }}"
# Small templates that behave as these families' own do. Each is with whether its vocabulary is SentencePiece's.
FAMILIES = {
    "Llama 3": (
        template(
            "<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content | trim }}<|eot_id|>",
            "<|start_header_id|>assistant<|end_header_id|>\n\n",
            start="<s>",
        ),
        False,
    ),
    "Qwen 2.5": (
        template(
            _CHAT_ML % "",
            "<|im_start|>assistant\n",
            start="{{ '<|im_start|>system\nBe helpful.<|im_end|>\n' if messages[0].role != 'system' }}",
        ),
        False,
    ),
    "Qwen 3": (template(_CHAT_ML % _THINKS, "<|im_start|>assistant\n"), False),
    "Qwen 3 that always thinks": (template(_CHAT_ML % _THINKS, "<|im_start|>assistant\n<think>\n"), False),
    "Mistral v0.3": (template(_MISTRAL % (" ", " "), "", start=f"<s>{_SYSTEM}"), True),
    "Mistral Nemo": (template(_MISTRAL % ("", ""), "", start=f"<s>{_SYSTEM}"), False),
    "Gemma 3": (
        template(
            "{% if m.role != 'system' %}<start_of_turn>{{ 'model' if m.role == 'assistant' else 'user' }}\n"
            "{{ system if m.role == 'user' }}{{ m.content | trim }}<end_of_turn>\n{% endif %}",
            "<start_of_turn>model\n",
            start=f"<s>{_SYSTEM}",
        ),
        True,
    ),
    "Phi 3": (
        template(
            "<|{{ m.role }}|>\n{{ m.content }}<|end|>\n",
            "<|assistant|>\n",
            end="{{ '</s>' if not add_generation_prompt }}",
        ),
        True,
    ),
}
MARKS = (
    "<s> </s> <|start_header_id|> <|end_header_id|> <|eot_id|> <|im_start|> <|im_end|> <think> </think> [INST] [/INST] "
    "<start_of_turn> <end_of_turn>"
)


def tokenizer_for(family):
    text, is_sentence_piece = FAMILIES[family]
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    if is_sentence_piece:
        steps = [pre_tokenizers.Metaspace(prepend_scheme="first"), pre_tokenizers.Split("\n", "isolated")]
        backend.pre_tokenizer = pre_tokenizers.Sequence(steps)
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
    # Phi's marks swallow the blanks after them.
    swallowing = [AddedToken(f"<|{name}|>", rstrip=True) for name in ("system", "user", "assistant", "end")]
    alphabet = [*pre_tokenizers.ByteLevel.alphabet(), "\n"]
    trainer = trainers.BpeTrainer(special_tokens=["<unk>", *MARKS.split()], initial_alphabet=alphabet)
    backend.train_from_iterator([*sentences("france-en"), "a\nParis"], trainer)
    backend.add_special_tokens(swallowing)
    return PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>", chat_template=text)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("system", ["", "Be brief."])
@pytest.mark.parametrize(("opening", "reply"), [("", "Paris"), ("It is", "It is Paris"), ('It is "', 'It is "Paris')])
def test_the_tokens_up_to_the_answer_are_those_of_the_whole_conversation(family, system, opening, reply):
    tokenizer = tokenizer_for(family)
    turns = [{"role": "system", "content": system}] if system else []
    turns += [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": reply}]
    if family.startswith("Mistral") and system:
        # Its own whole conversation drops the system message, which the model saw before it replied.
        turns[:2] = [{"role": "user", "content": f"{system}\n\n{QUESTION}"}]
    whole = tokenizer.apply_chat_template(turns)["input_ids"]

    tokeniser = Tokeniser(tokenizer, True, 512, len(tokenizer)).chatting(Chat(system, opening))
    query = tokeniser.encode(f"{QUESTION} [MASK]", "Paris")
    [answer] = query.answers
    asked = [*query.token_ids, answer[-1]]
    assert asked == whole[: len(asked)] and tokenizer.decode(answer).strip() == "Paris"
    assert tokeniser.read_unanswered(f"{QUESTION} [MASK]").query.token_ids == query.token_ids[: query.positions[0] + 1]
    if family == "Mistral v0.3" and not opening:
        assert tokeniser.spell(answer) == ("▁Paris",)
    if family.startswith("Qwen 3"):
        assert "<think>\n\n</think>\n\n" in tokenizer.decode(query.token_ids)


@pytest.mark.parametrize("family", ["Qwen 3", "Qwen 3 that always thinks"])
@pytest.mark.parametrize("ending", ["", "\n\n"])
def test_an_openings_own_reasoning_replaces_the_empty_block(family, ending):
    block = "<think>\nIt is France.\n</think>"
    assert before_answer(tokenizer_for(family), block + ending).endswith(f"<|im_start|>assistant\n{block}\n\n")


def test_a_block_that_the_template_only_opens_is_closed():
    tokenizer = tokenizer_for("Qwen 3")
    tokenizer.chat_template = template(_CHAT_ML % "", "<|im_start|>assistant\n<think>\n")
    assert before_answer(tokenizer, "").endswith("<|im_start|>assistant\n<think>\n\n</think>\n\n")
    assert before_answer(tokenizer, "<think>So.</think>").endswith("assistant\n<think>So.</think>\n\n")


def before_answer(tokenizer, opening):
    tokeniser = Tokeniser(tokenizer, True, 512, len(tokenizer)).chatting(Chat(opening=checked_opening(opening)))
    query = tokeniser.encode(f"{QUESTION} [MASK]", "Paris")
    return tokenizer.decode(query.token_ids[: query.positions[0] + 1])


def test_a_far_likelier_spelling_is_told_with_how_to_type_it(kattr, tmp_path):
    folder = save_byte_level(tmp_path / "model", "gpt2", True, initializer_range=0.5)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder)
    chances = model(**tokenizer("The capital is", return_tensors="pt")).logits[0, -1].softmax(-1)
    vocabulary = tokenizer.get_vocab()
    words = [word for word in vocabulary if word.isalpha() and word.isascii() and f"Ġ{word}" in vocabulary]
    ratios = {word: (chances[vocabulary[word]] / chances[vocabulary[f"Ġ{word}"]]).item() for word in words}
    assert min(ratios.values()) < 0.1 and max(ratios.values()) > 10

    lab = Lab(model=folder, method="gradient")
    lab.sets.add("spaced", [("The capital is [MASK]", word) for word in ratios], kind="questions")
    lab.sets.add("joined", [("The capital is[MASK]", word) for word in ratios], kind="questions")
    for spaced, joined, ratio in zip(lab.score_set("spaced"), lab.score_set("joined"), ratios.values(), strict=True):
        assert any("with no space before it" in each for each in spaced.warnings) == (ratio > 10)
        assert any("in a space and [MASK]" in each for each in joined.warnings) == (ratio < 0.1)
    count = sum(ratio > 10 for ratio in ratios.values())
    viewed = kattr("view", "layers", "spaced", "--method", "gradient", "--json", model=folder).json
    assert any(each.startswith(f"{count} prompts") and "doubtful space" in each for each in viewed["notes"])

    tried = kattr("try", "The capital is", "--target", max(ratios, key=ratios.get), "--json", model=folder).json
    assert "over ten to one" in tried["warnings"][0]
    likeliest = [each or "" for each in tokenizer.convert_ids_to_tokens(chances.topk(5).indices)]
    assert [each["spaced"] for each in tried["predictions"]] == [each.startswith("Ġ") for each in likeliest]
    spaced = next(each for each in likeliest if each.startswith("Ġ"))
    assert spaced.replace("Ġ", "␣") in kattr("try", "The capital is", model=folder).stdout


def plain_probability(name, before, answer):
    tokenizer = AutoTokenizer.from_pretrained(name)
    start = len(tokenizer(before).input_ids)
    ids = torch.tensor(tokenizer(before + answer).input_ids)
    chances = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)(ids[None]).logits[0].softmax(-1)
    return chances[range(start - 1, len(ids) - 1), ids[start:]].prod().item()


@pytest.mark.real_model
def test_a_real_chat_model_continues_an_opening_quote(kattr):
    question, opening = "Give the capital of Italy as JSON.", '{"capital": "'
    turns = [{"role": "user", "content": question}]
    asked = AutoTokenizer.from_pretrained(SMOL).apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    found = kattr("try", question, "--target", "Rome", "--chat", "--opening", opening, "--json", model=SMOL).json
    assert found["probability"] == pytest.approx(plain_probability(SMOL, asked + opening, "Rome"), rel=1e-4)
    assert found["probability"] == pytest.approx(0.2768, abs=1e-4) and not found["warnings"]


@pytest.mark.real_model
def test_a_real_model_continues_a_year_from_a_file(kattr, tmp_path):
    prompt = "The siege went on from 1743 until 17"
    Path(tmp_path, "siege.csv").write_text(f"prompt,target\n{prompt},44\n")
    Path(tmp_path, "spaced.jsonl").write_text(json.dumps({"prompt": prompt, "target": " 44"}))
    lab = Lab(model="distilgpt2", method="gradient")
    for file in ("siege.csv", "spaced.jsonl"):
        lab.sets.import_file(tmp_path / file)
    [joined], [spaced] = lab.score_set("siege"), lab.score_set("spaced")
    assert joined.probability == pytest.approx(plain_probability("distilgpt2", prompt, "44"), rel=1e-4)
    assert joined.probability == pytest.approx(0.0680, abs=1e-4)
    assert spaced.probability == pytest.approx(6.3e-7, rel=0.02) and "without a space" in spaced.warnings[0]
