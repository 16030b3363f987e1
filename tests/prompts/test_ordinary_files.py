"""Prompt files as people save or type them are read rightly, or refused with their true cause."""

import datetime
import json
import random

import pandas
import pytest

from kattr.prompts import items
from kattr.prompts.formats import read_sets, reading, write_sets
from kattr.prompts.formats.columns import Columns
from kattr.prompts.items import Item, make_set
from kattr.prompts.python_rows import items_from_rows
from kattr.prompts.templates import from_templates
from kattr.prompts.typed_lines import doubts_in, items_from_lines
from tests.support.refusals import refusal

FOUR = "prompt,target,subject,relation\n"
TIGHT = FOUR + "Peru has its capital in,Lima,Peru,capital\nItaly has its capital in,Rome,Italy,capital\n"
YEARS = pandas.DataFrame(
    {"prompt": ["It began in [MASK].", "It ended in [MASK]."], "target": [1997, 2001], "foil": [1998, None]}
)
YEAR_ITEMS = [Item("It began in [MASK].", "1997", "1998"), Item("It ended in [MASK].", "2001")]
BMLAMA = "Prompt\tAns\tCandidate Ans\tSubject\nA is <mask>.\tx\tx, y\tA\n"


def read(path, *columns):
    """As with a causal model, which takes any text for a prompt and so hides the most."""
    return read_sets(path, continues=lambda: True, columns=Columns.typed(columns))


def items_in(path, *columns):
    return read(path, *columns).sets[0].items


@pytest.mark.parametrize(
    "content",
    [
        FOUR + "Well, France has its capital in,Paris,France",
        FOUR + "Well, France has its capital in,Paris,France,",
        TIGHT + "Well, France has its capital in,Paris,France",
        TIGHT + "Of course, Paris,is,France",
        TIGHT + "In the U.S., they rule from,Washington,U.S.",
        TIGHT + "The capital is [MASK].,Washington, D.C.,USA",
        TIGHT + "It has [MASK] people.,1,000,Nauru,",
        TIGHT.replace(",", ", ") + "Well, France has its capital in, Paris, France",
        TIGHT.replace(",", ", ") + "Well, it is [MASK]., Paris, France",
        TIGHT.replace(",", ";") + "It rains; France has its capital in;Paris;France",
        "clean,corrupted,answer,note\nWell, the key,The keys,is",
    ],
)
def test_a_row_that_its_own_separator_may_have_cut_is_refused(saved, content):
    said = refusal(read, saved("a.csv", content))
    assert f"line {len(content.splitlines())}: " in said and "in quotes" in said


@pytest.mark.parametrize(
    ("content", "prompt", "target"),
    [
        (FOUR + '"Well, France has its capital in",Paris,France', "Well, France has its capital in", "Paris"),
        (FOUR + '"He works as" , chief of staff,Leo', "He works as", "chief of staff"),
        (FOUR + "India has its capital in, New Delhi,India,capital", "India has its capital in", "New Delhi"),
        (FOUR + "Brazil has, Rio de Janeiro, Brazil\nPeru has, Lima, Peru", "Brazil has", "Rio de Janeiro"),
        (FOUR + "He plays, ice hockey, He\nShe plays, golf, She", "He plays", "ice hockey"),
        (FOUR + "Why?, it was too late,x", "Why?", "it was too late"),
        ("prompt,target\nHe works as, chief of staff\nIt is,x", "He works as", "chief of staff"),
        (FOUR + "It is,a,b,c,\nIt was,d,e,f,", "It is", "a"),
        ('id,prompt,target,foil\n"1","It is","a","b",', "It is", "a"),
        ("| prompt | target |\n|---|---|\n| It is | a |", "It is", "a"),
        ('"prompt"\t"target"\n"1"\t"It is"\t"a"', "It is", "a"),
    ],
)
def test_a_row_that_is_whole_is_read(saved, content, prompt, target):
    first = items_in(saved("a.csv", content))[0]
    assert (first.prompt, first.target) == (f"{prompt} [MASK]", target)


def test_long_answers_are_read_among_answers_that_all_begin_with_a_space(saved):
    content = FOUR + "It is in, Lima,Peru,capital\n" * 10
    assert items_in(saved("a.csv", content + "Leo is, chief of staff,Leo,job"))[-1].target == "chief of staff"
    assert "line 12: " in refusal(read, saved("a.csv", content + "Well, it is in, Lima,Peru"))
    assert "line 2: " in refusal(read, saved("a.csv", FOUR + "In 1990, the capital was,Lima,Peru\n" * 12))


@pytest.mark.parametrize("seed", range(40))
def test_one_unquoted_comma_in_a_file_is_always_found(saved, seed):
    rng = random.Random(seed)
    words = ["the", "river", "Paris", "of", "1990", "Été", "was"]
    rows = [
        [" ".join(rng.choices(words, k=rng.randint(2, 6))), rng.choice(words), rng.choice(words), rng.choice(["", "r"])]
        for _ in range(rng.randint(2, 9))
    ]
    path = saved("a.csv", FOUR + "\n".join(",".join(row) for row in rows))
    assert [item.target for item in items_in(path)] == [row[1] for row in rows]
    place = rng.randrange(len(rows))
    rows[place][0] = rows[place][0].replace(" ", ", ", 1)
    path = saved("a.csv", FOUR + "\n".join(",".join(row).rstrip(rng.choice([",", " "])) for row in rows))
    assert f"line {place + 2}: " in refusal(read, path)


@pytest.mark.parametrize(
    ("name", "content", "target"),
    [
        ("a.csv", 'prompt,target\n1 2 3," 4"', " 4"),
        ("a.csv", "prompt,target,relation\n1 2 3, 4,count", " 4"),
        ("a.tsv", "prompt\ttarget\n1 2 3\t 4", " 4"),
        ("a.jsonl", '{"prompt": "1 2 3", "target": " 4"}', " 4"),
        ("a.toml", 'prompt = "1 2 3"\ntarget = " 4"', " 4"),
        ("a.csv", "prompt, target\n1 2 3 , 4", "4"),
        ("a.txt", "prompt | target\n1 2 3   | 4", "4"),
    ],
)
def test_a_space_is_handed_on_unless_it_is_padding(saved, monkeypatch, name, content, target):
    handed = []

    def make_item(values, continues):
        handed.append((values["prompt"], values["target"]))
        return items.make_item(values, continues)

    monkeypatch.setattr(reading, "make_item", make_item)
    monkeypatch.setattr("kattr.prompts.formats.toml.make_item", make_item)
    read(saved(name, content))
    assert handed == [("1 2 3", target)]


@pytest.mark.parametrize("answer", ["AC/DC", "24/7", "km/h", "Frost/Nixon", "9/11/2001", "I/O"])
def test_a_slash_that_may_belong_to_the_answer_is_refused(saved, answer):
    assert f"[MASK]. | {answer}'" in refusal(read, saved("a.txt", f"Highway to Hell is by [{answer}]."))
    assert items_from_lines(f"It is [MASK]. | {answer}", {}) == [Item("It is [MASK].", answer)]


@pytest.mark.parametrize(
    ("line", "pair"),
    [
        ("It [is/are] here.", ("is", "are")),
        ("[Is/Are] it here?", ("Is", "Are")),
        ("Он [спит/спят].", ("спит", "спят")),
        ("It is [Paris / Rome].", ("Paris", "Rome")),
        ("It is by [AC/DC / Queen].", ("AC/DC", "Queen")),
    ],
)
def test_a_slash_between_two_forms_gives_a_pair(line, pair):
    [item] = items_from_lines(line, {})
    assert (item.target, item.foil) == pair


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ('"""Hamlet"" is by [MASK]."\tShakespeare', Item('"Hamlet" is by [MASK].', "Shakespeare")),
        ('"Well, it is [MASK]."\t"Washington, D.C."\t\t', Item("Well, it is [MASK].", "Washington, D.C.")),
        ('"Q: Where?\r\nA: [MASK]"\tLima\r\n', Item("Q: Where?\nA: [MASK]", "Lima")),
        ('"""Hamlet"" is by [Shakespeare]."', Item('"Hamlet" is by [MASK].', "Shakespeare")),
        ('"Hamlet" is by [MASK].\tShakespeare', Item('"Hamlet" is by [MASK].', "Shakespeare")),
        ('"To be or not to [be]"', Item('"To be or not to [MASK]"', "be")),
        ("<|endoftext|>It is [MASK] | Lima", Item("<|endoftext|>It is [MASK]", "Lima")),
        ("\t| It is [MASK]. | Lima |", Item("It is [MASK].", "Lima")),
        ("It\u2028is [Lima].", Item("It\u2028is [MASK].", "Lima")),
        ("Prompt\tTarget\tSubject\nIt is [MASK].\tLima\tPeru", Item("It is [MASK].", "Lima", subject="Peru")),
        ("subject\ttarget\tprompt\n\tLima\tIt is [MASK].", Item("It is [MASK].", "Lima")),
    ],
)
def test_a_list_reads_alike_from_a_file_and_when_pasted(saved, text, item):
    assert items_in(saved("a.txt", text)) == items_from_lines(text, {}, lambda: True) == [item]


def test_a_header_with_other_names_is_not_taken_for_a_prompt(saved):
    text = "Masked Sentence\tAnswer\nIt is\tLima"
    assert "looks like a header" in refusal(read, saved("a.txt", text))
    assert "looks like a header" in refusal(items_from_lines, text, {}, lambda: True)


def test_a_templates_pairs_may_come_from_a_spreadsheet():
    pairs = 'Subject,Answer\n"Washington, D.C.",USA\n"""Heroes"""\tBowie\n"Help" | Beatles'
    subjects = [item.subject for item in from_templates("[X]: [Y]", pairs)]
    assert subjects == ["Washington, D.C.", '"Heroes"', '"Help"']


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: YEARS.to_csv(path)),
        ("a.csv", lambda path: YEARS.to_csv(path, index=False, na_rep="NaN")),
        ("a.tsv", lambda path: YEARS.to_csv(path, sep="\t")),
        ("a.parquet", lambda path: YEARS.to_parquet(path)),
        ("a.jsonl", lambda path: YEARS.to_json(path, orient="records", lines=True)),
        ("a.jsonl", lambda path: path.write_text("\n".join(map(json.dumps, YEARS.to_dict("records"))))),
        ("a.json", lambda path: path.write_text(json.dumps(YEARS.to_dict("list")))),
        ("a.json", lambda path: YEARS.to_json(path)),
        ("a.json", lambda path: YEARS.set_axis(["a", "b"]).to_json(path, indent=2)),
        ("a.json", lambda path: YEARS.to_json(path, orient="index")),
        ("a.json", lambda path: YEARS.to_json(path, orient="split")),
        ("a.json", lambda path: YEARS.to_json(path, orient="table")),
    ],
)
def test_every_way_that_pandas_saves_a_frame_gives_its_items(tmp_path, name, write):
    write(tmp_path / name)
    assert items_in(tmp_path / name) == items_from_rows(YEARS, items.never) == YEAR_ITEMS


def test_a_point_zero_that_is_meant_stays(saved, tmp_path):
    content = 'prompt,target,foil\nWeb [MASK],2.0,3.0\nIn [MASK],"1997.0","1998.0"\nIt is [MASK],x,"NaN"'
    [found] = read(saved("a.csv", content)).sets
    assert [(item.target, item.foil) for item in found.items] == [("2.0", "3.0"), ("1997.0", "1998.0"), ("x", "NaN")]
    for name in ("a.csv", "a.tsv", "a.jsonl", "a.toml"):
        write_sets(tmp_path / name, [found])
        assert read(tmp_path / name).sets == [found]


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (True, "True"),
        (2.5, "2.5"),
        (datetime.date(1969, 7, 20), "1969-07-20"),
        (pandas.Timestamp("1969-07-20"), "1969-07-20"),
    ],
)
def test_a_typed_answer_is_spelled_as_the_frames_csv_would_have_it(tmp_path, answer, text):
    frame = pandas.DataFrame({"prompt": ["It is [MASK]."], "target": [answer], "score": [0.1 + 0.2]})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    expected = [Item("It is [MASK].", text)]
    assert items_in(tmp_path / "a.parquet") == items_in(tmp_path / "a.csv") == expected
    assert items_from_rows(frame[["prompt", "target"]], items.never) == expected
    assert "not stored as text" in read(tmp_path / "a.parquet").notes[-1]


@pytest.mark.parametrize("answer", ["true", "1.50"])
def test_json_and_toml_answers_keep_their_spelling(saved, answer):
    expected = [Item("[MASK]", answer)]
    assert items_in(saved("a.jsonl", f'{{"prompt": "[MASK]", "target": {answer}}}')) == expected
    assert items_in(saved("a.toml", f'prompt = "[MASK]"\ntarget = {answer}')) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "prompt,notes,target,notes\nIt is [MASK].,a,Lima,b"),
        ("a.jsonl", '{"prompt": "It is [MASK].", "target": "Lima", "notes": 1, "Notes": 2, "Target": "Lima"}'),
    ],
)
def test_a_repeated_column_that_decides_nothing_is_passed_over(saved, name, content):
    imported = read(saved(name, content))
    assert (imported.sets, imported.ignored_fields) == ([make_set("a", [Item("It is [MASK].", "Lima")])], ["notes"])


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", '{"prompt": "a", "target": "x", "Target": "y"}', "line 1: the target is given twice"),
        ("a.jsonl", '\n{"prompt": "a", "target": "x", "target": "y"}', "the target is given twice"),
        ("a.json", '{"prompt": ["a"], "target": ["x"], "Target": ["y"]}', "row 1: the target is given twice"),
        ("a.toml", '[[items]]\nprompt = "a"\ntarget = "x"\nTarget = "y"', "line 2: the target is given twice"),
        ("a.toml", '[[items]]\nprompt = "a"\n[[Items]]\nprompt = "b"', "'items' is given twice"),
        ("a.jsonl", '{"prompt": "a", "target": NaN}', "line 1: the target is missing"),
        ("a.json", '{"prompt": {"0": "a", "1": "b"}, "target": {"0": "x", "1": null}}', "row 2: the target is missing"),
        ("a.csv", "prompt,target\nIt was in,1998.0", "line 2: the target is 1998.0"),
        ("a.csv", "prompt,target\nIt ends in,#NAME?", "line 2: the target is #NAME?, a spreadsheet's error"),
        ("a.csv", "prompt,target\na,x\ntarget,prompt\ny,b", "line 3: this is a second header"),
        ("a.csv", "prompt,target,foil\na,x,y\n\ufeffprompt,target,subject\nb,x,y", "line 3: this is a second header"),
        ("a.csv", "prompt,label\na,x", "--column target=COLUMN"),
        ("a.csv", "prompt,target\nIt is [ MASK ].,x", "line 2: the prompt has no mask, but has '[ MASK ]'"),
        ("a.csv", "prompt,target\nIt is \uff3bMASK\uff3d.,x", "line 2: the prompt has no mask"),
    ],
)
def test_what_could_be_read_two_ways_is_refused(saved, name, content, said):
    assert said in refusal(read, saved(name, content))


def test_python_rows_that_could_be_read_two_ways_are_refused():
    twice = pandas.DataFrame([["[MASK]", "x", "y"]], columns=["prompt", "target", "target"])
    assert "one name" in refusal(items_from_rows, twice, items.never)
    assert "given twice" in refusal(items_from_rows, [{"prompt": "[MASK]", "target": "x", "Target": "y"}], items.never)
    assert "store it as text" in refusal(items_from_rows, [("[MASK]", 0.1 + 0.2)], items.never)


def test_a_prompt_with_no_mask_is_told_of_causal_models(saved):
    assert "causal model" in refusal(read_sets, saved("a.csv", "prompt,target\nIt is,Lima"))


def test_a_mask_that_may_have_been_forgotten_is_noted(saved):
    [note] = read(saved("a.csv", "prompt,target\nIt is [MASK].,Lima\nIt is Rome.,Rome")).notes
    assert "no mask" in note and "'It is Rome.'" in note


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "clean,corrupted,label\nThe key,The keys,is"),
        ("a.jsonl", '{"clean": "The key", "corrupted": "The keys", "label": "is"}'),
    ],
)
def test_a_label_is_the_target_of_pairs_only_when_it_is_named(saved, name, content):
    path = saved(name, content)
    assert "clean, corrupted, label. Say which is which, as in --column target=" in refusal(read, path)
    for columns in (["target=label"], ["target=label", "prompt=clean"]):
        [found] = read_sets(path, columns=Columns.typed(columns)).sets
        assert found.items == [Item("The key [MASK]", "is", twin="The keys [MASK]")]


def test_a_label_is_taken_for_an_answer_only_if_it_is_named(saved):
    path = saved("a.csv", "clean,corrupted,label\nThe key,The keys,is\n")
    assert "no column is known to hold the right answer" in refusal(read, path)
    assert items_in(path, "target=label") == [Item("The key [MASK]", "is", twin="The keys [MASK]")]


@pytest.mark.parametrize(
    ("stem", "language"),
    [
        ("fr_dev", "fr"),
        ("dev_fr", "fr"),
        ("BMLAMA17-fr (1)", "fr"),
        ("my_en", "en"),
        ("zh-cn", "zh-cn"),
        ("pt_BR.test", "pt-br"),
        ("sw", "sw"),
        ("bmlama_sw", "sw"),
        ("BMLAMA53-sw_dev", "sw"),
        ("dev", ""),
        ("en-fr", ""),
    ],
)
def test_bmlama_takes_its_language_from_the_files_name(saved, stem, language):
    imported = read(saved(f"{stem}.tsv", BMLAMA))
    assert imported.sets[0].items[0].language == language
    assert any("not named after one language" in note for note in imported.notes) == (not language)


def test_bmlama_matches_rows_only_within_one_part(saved, tmp_path):
    for stem in ("en_dev", "fr_dev", "fr_test"):
        saved(f"{stem}.tsv", BMLAMA)
    facts = {each.name: each.items[0].fact for each in read(tmp_path).sets}
    assert facts["bmlama-en-dev"] == facts["bmlama-fr-dev"] != facts["bmlama-fr-test"]
    saved("fr_dev copy.tsv", BMLAMA)
    assert "import one of them" in refusal(read, tmp_path)


@pytest.mark.parametrize(
    "header", ["Prompt | Expected", "Query\tResponse", "Input text | Expected output", "Frage\tAntwort"]
)
def test_a_header_is_never_a_prompt(saved, header):
    text = f"{header}\nThe capital of Peru is | Lima"
    assert "line 1: this looks like a header" in refusal(read, saved("a.txt", text))
    assert "line 1: this looks like a header" in refusal(items_from_lines, text, {}, lambda: True)


@pytest.mark.parametrize("text", ["hot | cold\nbig | small", "The answer | is\nIt is | a", "It is [MASK]. | correct"])
def test_a_short_prompt_is_not_a_header(saved, text):
    items = items_from_lines(text, {}, lambda: True)
    assert items == items_in(saved("a.txt", text)) and len(items) == len(text.splitlines())


def test_a_typed_line_keeps_its_own_quotes(saved):
    line = '"To be, or not to [be]."'
    imported = read(saved("a.txt", line))
    assert imported.sets[0].items == items_from_lines(line, {}) == [Item('"To be, or not to [MASK]."', "be")]
    assert "quotation marks" in imported.notes[0]


def test_a_slash_between_two_words_always_gets_a_note(saved):
    text = "It is in [miles/hour].\nIt [is / are] here.\nTea [and/or] milk."
    assert [line for _, line in doubts_in(text)] == [1, 3]
    assert "(line 1, 3)" in read(saved("a.txt", text)).notes[0]


def test_toml_numbers_mean_what_they_do_in_other_files(saved):
    start = 'prompt = "It began in [MASK]."\n'
    assert items_in(saved("a.toml", start + "target = 1997\nfoil = 1998.0")) == YEAR_ITEMS[:1]
    assert items_in(saved("a.toml", start + "target = 1997\nfoil = nan"))[0].foil == ""
    assert "the target is missing" in refusal(read, saved("a.toml", start + "target = nan"))


def test_a_date_that_pandas_wrote_as_a_number_gets_a_note(saved):
    imported = read(saved("a.json", '{"prompt":{"0":"It was on [MASK]."},"target":{"0":-14256000000}}'))
    assert "for a date" in imported.notes[0]
