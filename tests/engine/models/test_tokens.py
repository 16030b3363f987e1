"""The model sees a sentence as it would meet it in text, with each kind of vocabulary."""

import random
import re
from functools import cache

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import BertTokenizer, PreTrainedTokenizerFast
from transformers.models.bert.tokenization_bert_legacy import BertTokenizerLegacy

from kattr.engine.models.tokeniser import Tokeniser
from kattr.prompts.errors import KattrError
from kattr.prompts.items import MASK, make_item
from tests.support.tiny import vocabulary

KINDS = ("wordpiece", "byte-level", "unigram", "sentencepiece-bpe")
ALPHABETS = ("abcdeh", "אבגדה", "あいうパン", "東京首都", "서울이다", "абвгд", "0123")
GAPS = (" ", " ", " ", "", "", ", ", "\n", "\n    ", " (", ") ", ".", "。")
SPECIALS = ["<s>", "</s>", "<unk>", "<mask>"]


def words(rng, count):
    return ["".join(rng.choices(rng.choice(ALPHABETS), k=rng.randint(1, 4))) for _ in range(count)]


def text(rng, count):
    return "".join(word + rng.choice(GAPS) for word in words(rng, count))


@cache
def tokenizer_of(kind):
    """Trained on the made-up text of these tests, and on one English word."""
    options = {"vocab_size": 900, "special_tokens": SPECIALS, "show_progress": False}
    if kind == "wordpiece":
        learner, trainer = Tokenizer(models.WordPiece(unk_token="<unk>")), trainers.WordPieceTrainer(**options)
        learner.normalizer, learner.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    elif kind == "byte-level":
        learner = Tokenizer(models.BPE())
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
        learner.pre_tokenizer, learner.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    elif kind == "unigram":
        learner, trainer = Tokenizer(models.Unigram()), trainers.UnigramTrainer(unk_token="<unk>", **options)
        learner.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    else:
        learner, trainer = Tokenizer(models.BPE(unk_token="<unk>")), trainers.BpeTrainer(**options)
        learner.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    rng = random.Random(0)
    english = ["the highest x"] * 200 + ["high", "lowest", "xest"] * 100
    learner.train_from_iterator([text(rng, 12) for _ in range(400)] + english, trainer)
    learner.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)])
    names = dict(zip(("bos_token", "eos_token", "unk_token", "mask_token"), SPECIALS, strict=True))
    return PreTrainedTokenizerFast(tokenizer_object=learner, **names)


def encoder_of(kind, causal=False):
    return Tokeniser(tokenizer_of(kind), causal, 500, 1000)


def filled(tokeniser, query):
    """The input with the answer in its place."""
    [answer] = query.answers
    if tokeniser.causal:
        return [*query.token_ids, answer[-1]]
    first = query.positions[0]
    return [*query.token_ids[:first], *answer, *query.token_ids[first + len(answer) :]]


def letters(tokenizer, ids):
    """All that the tokens spell, with their marks for spaces and for the starts of words."""
    tokens = tokenizer.convert_ids_to_tokens(ids)
    if isinstance(tokenizer.backend_tokenizer.model, models.WordPiece):
        return "".join(token[2:] if token.startswith("##") else f" {token}" for token in tokens)
    return "".join(tokens)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_tokens_are_those_of_the_whole_sentence(kind, causal):
    rng, tokeniser, tokenizer = random.Random(1), encoder_of(kind, causal), tokenizer_of(kind)
    whole_cases = cut_cases = 0
    for _ in range(400):
        before, answer = text(rng, rng.randint(0, 4)), " ".join(words(rng, rng.randint(1, 2)))
        after = rng.choice(["", "."]) if causal else rng.choice(GAPS) + text(rng, rng.randint(0, 3))
        read = tokeniser.read(before + MASK + after, answer)
        found = filled(tokeniser, read.query)
        whole = tokenizer.encode(before + answer + after)
        if any("cannot spell" in warning for warning in read.shown.warnings):
            continue
        alone = letters(tokenizer, tokenizer.encode(answer, add_special_tokens=False))
        assert letters(tokenizer, read.query.answers[0]).lstrip(" ▁Ġ\nĊ") == alone.lstrip(" ▁Ġ")
        if read.shown.warnings:
            cut_cases += 1
            # A cut adds and loses nothing: no letter, space or boundary of a word.
            assert found != whole[: len(found)]
            assert letters(tokenizer, whole).startswith(letters(tokenizer, found))
        else:
            whole_cases += 1
            assert found == whole[: len(found)]
        assert causal or letters(tokenizer, found) == letters(tokenizer, whole)
    assert whole_cases > 200 and cut_cases


@pytest.mark.parametrize(
    ("kind", "start", "ending"),
    [("wordpiece", "high", "##est"), ("byte-level", "Ġhigh", "est"), ("sentencepiece-bpe", "▁high", "est")],
)
def test_a_token_that_crosses_the_answers_edge_is_cut_with_a_warning(kind, start, ending):
    tokeniser, tokenizer = encoder_of(kind), tokenizer_of(kind)
    late, early = tokeniser.read("the high[MASK]", "est"), tokeniser.read("the [MASK]est", "high")
    assert filled(tokeniser, late.query) == filled(tokeniser, early.query)
    assert (
        letters(tokenizer, late.query.answers[0]) == "est" and tokeniser.spell(late.query.answers[0])[0][:2] in ending
    )
    assert letters(tokenizer, early.query.answers[0]).strip() == start
    assert ["precedes" in each for each in late.shown.warnings] == [True]
    assert ["follows" in each for each in early.shown.warnings] == [True]


@pytest.mark.parametrize("kind", KINDS)
def test_special_tokens_that_are_typed_stay_once(kind):
    tokeniser = encoder_of(kind)
    for prompt in ("<s>the [MASK]</s>", "<s>the [MASK]", "the [MASK]</s>", "the [MASK]"):
        tokens = tokeniser.read(prompt, "highest").shown.tokens
        assert (tokens[0], tokens[-1], tokens.count("<s>"), tokens.count("</s>")) == ("<s>", "</s>", 1, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_prompt_with_no_answer_has_the_tokens_of_one_with(kind):
    tokeniser = encoder_of(kind)
    for prompt in ("the [MASK] abc.", "the [MASK].", "[MASK], the"):
        answered = " ".join(tokeniser.read(prompt, "highest").shown.tokens)
        assert " ".join(tokeniser.read_unanswered(prompt).shown.tokens) == re.sub("( <mask>)+", " <mask>", answered)


def read_alone(tokeniser, prompt, answer):
    try:
        return tokeniser.read(prompt, answer)
    except KattrError as error:
        return str(error)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_reading_many_at_once_is_reading_each(kind, causal):
    rng, tokeniser = random.Random(1), Tokeniser(tokenizer_of(kind), causal, 24, 1000)
    texts = [("the [MASK]est", "high"), ("the high[MASK]", "est"), ("[MASK]", "\u200b")]
    for _ in range(400):
        before = rng.choice(["", "", "<s>", "<mask> ", "☃ "]) + text(rng, rng.choice([0, 2, 4, 30]))
        after = rng.choice(["", ".", text(rng, 2)])
        texts.append((before + MASK + after, rng.choice([*words(rng, 6), "☃", "</s>"])))
    expected = [read_alone(tokeniser, *each) for each in texts]
    assert tokeniser.read_many(texts) == expected
    assert 50 < sum(isinstance(each, str) for each in expected) < 350


def test_a_tokenizer_without_offsets_gives_the_same_tokens(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary()))
    fast, slow = (
        Tokeniser(tokenizer, False, 64, 1000)
        for tokenizer in (BertTokenizer(vocab=vocabulary()), BertTokenizerLegacy(tmp_path / "vocab.txt"))
    )
    assert not slow.pretrained.is_fast
    for prompt in ("The capital is [MASK].", "[MASK] is it.", "[CLS] It is ([MASK]) . [SEP]", "It is zq[MASK]."):
        assert slow.read(prompt, "qz paris") == fast.read(prompt, "qz paris")
        assert slow.read_many([(prompt, "qz paris")]) == [fast.read(prompt, "qz paris")]
    assert "precedes" in slow.read("It is pa[MASK].", "ris").shown.warnings[0]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("It is", "It is [MASK]"),
        ("It is  ", "It is [MASK]"),
        ("Answer:", "Answer: [MASK]"),
        ("assistant\n", "assistant\n[MASK]"),
        ("def f(x):\r\n    ", "def f(x):\n    [MASK]"),
        ("日本の首都は", "日本の首都は[MASK]"),
        ("中国的首都是 ", "中国的首都是[MASK]"),
        ("答案:", "答案:[MASK]"),
        ("Rome，", "Rome，[MASK]"),
        ("เมืองหลวงคือ", "เมืองหลวงคือ[MASK]"),
        ("대한민국의 수도는", "대한민국의 수도는 [MASK]"),
        ("בירת ישראל היא", "בירת ישראל היא [MASK]"),
        ("print(", "print([MASK]"),
        ("<|assistant|>", "<|assistant|>[MASK]"),
    ],
)
def test_what_joins_a_causal_prompt_to_its_answer(typed, stored):
    assert make_item({"prompt": typed, "target": "x"}, lambda: True).prompt == stored


def test_an_unknown_word_is_named_and_the_model_is_not_blamed(kattr):
    for verb in ("try", "attribute"):
        found = kattr(verb, "ᚠᚢᚦ is [MASK]", "--target", "Paris", "--json")
        assert found.json["tokens"] == ["[CLS]", "[UNK]", "is", "[MASK]", "[SEP]"]
        assert "sees [UNK]" in found.json["warnings"][0] and "sees [UNK]" in found.stderr
        assert "does not know" not in found.stderr
        assert "[CLS] [UNK] is [MASK] [SEP]" in kattr(verb, "ᚠᚢᚦ is [MASK]", "--target", "Paris").stdout


def test_a_pair_with_the_same_tokens_is_flagged_and_left_out(kattr, score, add_set):
    rows = [("The cow [MASK].", "éats", "eats"), ("The cow [MASK].", "eat", "feeds")]
    _, (same, real) = score(*rows)
    assert ["same tokens" in warning for warning in same.warnings] == [True] and not real.indistinct
    add_set("pairs", *rows)
    for options in ([], ["--unequal"]):
        shown = kattr("view", "agreement", "pairs", *options, "--json").json
        assert (shown["rows"][0]["n"], shown["rows"][0]["accuracy"]) == (1, real.known)
        assert "Left out 1 pair whose forms have the same tokens." in shown["notes"]


def test_tokens_and_warnings_travel_in_a_run_file(kattr, add_set, tmp_path):
    add_set("runes", ("ᚠᚢᚦ is [MASK]", "Paris"))
    kattr("run", "runes")
    kattr("history", "export", 1, tmp_path / "run.kattr")
    other = ("--workspace", tmp_path / "other", "--json")
    kattr("history", "import", tmp_path / "run.kattr", *other)
    assert "1 prompt of runes with an unknown word" in kattr("view", "layers", "--run", 1, *other).stderr


def test_a_padded_vocabulary_has_no_word_none():
    tokeniser = encoder_of("byte-level")
    assert tokeniser.words([999]) == tokeniser.spell([999]) == ("<unused 999>",)


def test_a_no_break_space_is_shown_as_its_bytes():
    tokenizer = Tokenizer(models.BPE({"Â": 0, "ł": 1, "Âł": 2, "x": 3}, [("Â", "ł")], unk_token="x"))
    tokenizer.decoder = decoders.ByteLevel()
    tokeniser = Tokeniser(PreTrainedTokenizerFast(tokenizer_object=tokenizer), True, 500, 4)
    assert tokeniser.words([2]) == ("<0xC2><0xA0>",)
