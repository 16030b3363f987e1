"""Files as other tools write them: other column names, wrapped rows, gzip, Parquet, R's blanks and stray quotes."""

import gzip
import json
import sys

import pyarrow
import pyarrow.parquet
import pytest

from kattr.engine import Lab
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets, source, write_sets
from kattr.prompts.formats.columns import Columns
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import Item, make_set
from tests.support.driving import running_app
from tests.support.samples import write

ROWS = [{"prompt": "Peru has [MASK].", "target": "Lima"}, {"prompt": "秘鲁有[MASK]。", "target": "NA"}]
CLEAN = [Item(**row) for row in ROWS]
CSV = "prompt,target\nPeru has [MASK].,Lima\n秘鲁有[MASK]。,NA\n"
RENAMED = CSV.replace("prompt,target", "Masked Sentence,answer")


def parquet(rows):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def read(tmp_path):
    def reading_file(name, content, *columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sets(tmp_path / name, columns=Columns.typed(columns))

    return reading_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps({"data": ROWS}, indent=2)),
        ("a.json", json.dumps({"version": "1", "tags": ["x"], "rows": ROWS})),
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.JSONL.GZ", gzip.compress("\n".join(map(json.dumps, ROWS)).encode())),
        ("a.parquet", parquet(ROWS)),
        ("a.parquet", parquet([row | {"foil": None} for row in ROWS])),
        ("a.txt", "Peru has [Lima].\n\n秘鲁有[NA]。\n"),
        ("a.txt", CSV),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_other_containers_give_the_clean_result(read, name, content):
    assert read(name, content).sets == [make_set("a", CLEAN)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps({"train": ROWS, "test": ROWS}), "both 'train' and 'test' could be the rows"),
        ("a.json", json.dumps({"data": [ROWS[0], {"prompt": "x"}]}, indent=1), "line 7: the target is missing"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "not a whole gzip file"),
        ("a.csv.gz", CSV, "not a whole gzip file"),
        ("a.parquet", CSV, "cannot be read as Parquet"),
        ("a.parquet", parquet([ROWS[0], {"prompt": "[MASK]", "target": None}]), "row 2: the target is missing"),
        ("a.txt", "Peru has [Lima].\nNo answer\n", "line 2"),
        ("a.txt", "sentence,answer\nPeru has [MASK].,Lima\n", "looks like a header"),
        ("a.csv", RENAMED, "Its columns are masked_sentence, answer"),
        ("a.jsonl", '{"text": "[MASK]", "label": "x"}', "Its columns are text, label"),
        ("a.toml", '[[sets]]\nname = "s"\n[[items]]\nprompt = "[MASK]"\ntarget = "x"\n', "[[sets.items]]"),
        ("a.toml", '[[items]]\nprompt = "[MASK]"\ntarget = "x"\n[[sets]]\nname = "s"\n', "[[sets.items]]"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_what_is_broken_or_ambiguous_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(KattrError) as raised:
        read(name, content)
    assert message in str(raised.value)


def test_a_small_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1000)
    with pytest.raises(KattrError, match="over the limit"):
        read("a.csv.gz", gzip.compress(CSV.encode() * 100))


def test_parquet_without_its_extra_says_what_to_install(read, monkeypatch):
    content = parquet(ROWS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(KattrError, match=r"kattr\[parquet\]"):
        read("a.parquet", content)


def test_any_columns_can_be_named_and_a_passed_over_one_is_reported(read):
    assert read("a.csv", RENAMED, "prompt=masked sentence, target=ANSWER").sets[0].items == CLEAN
    rows = [{"text": row["prompt"], "gold": row["target"], "target": "not this"} for row in ROWS]
    for name, content in (("a.json", json.dumps(rows)), ("a.parquet", parquet(rows))):
        imported = read(name, content, "prompt=text", "target=gold")
        assert (imported.sets[0].items, imported.ignored_fields) == (CLEAN, ["the file's own target"])
    with pytest.raises(KattrError, match="no column 'wrong'"):
        read("a.csv", CSV, "foil=wrong")
    with pytest.raises(KattrError, match="'sentence' is not a field"):
        read("a.csv", CSV, "sentence=prompt")


def test_columns_are_named_alike_in_the_command_and_in_python(kattr, tmp_path, workspace):
    file = tmp_path / "mine.csv"
    file.write_text(RENAMED)
    kattr("sets", "import", file, "--column", "prompt=Masked Sentence", "--column", "target=answer")
    Lab().sets.import_file(file, name="again", columns={"prompt": "Masked Sentence", "target": "answer"})
    assert [Lab().sets.load(name).items for name in ("mine", "again")] == [CLEAN, CLEAN]


async def test_the_import_preview_names_the_columns_and_takes_a_mapping(workspace, tiny, tmp_path):
    (tmp_path / "mine.csv").write_text(RENAMED)
    async with running_app(workspace, tiny) as app:
        await app.press("i")
        await app.type(str(tmp_path / "mine.csv"))
        await app.sees("masked_sentence, answer")
        await app.fill(columns="prompt=masked_sentence, target=answer")
        await app.sees("2 prompts", "Peru has [Lima].")
        await app.press("enter")
        assert workspace.set_named("mine").size == 2


def test_rs_bare_na_is_a_blank_except_as_the_target(read, tmp_path):
    imported = read("r.csv", '"prompt","target","foil"\n"[MASK] a","Lima",NA\n"[MASK] b",NA,"x"\n"[MASK] c","x","NA"\n')
    assert [(item.target, item.foil) for item in imported.sets[0].items] == [("Lima", ""), ("NA", "x"), ("x", "NA")]
    assert "bare NA" in imported.notes[0]
    write_sets(tmp_path / "again.csv.gz", imported.sets)
    assert read_sets(tmp_path / "again.csv.gz").sets == imported.sets


def test_a_prompt_that_a_comma_may_have_cut_is_refused(read):
    with pytest.raises(KattrError, match=r"line 3: the ',' in 'It is \[MASK\], they say\.' may be part of the text"):
        read("a.csv", "prompt,target,subject\nIt is [MASK].,Lima,Peru\nIt is [MASK], they say.,Lima\n")


@pytest.mark.parametrize(
    "prompts",
    [
        ['"Hamlet" was written by [MASK].'],
        ['"Open [MASK]', "plain [MASK]", 'shut [MASK]"'],
        ['A 12" [MASK]', '"[MASK]'],
    ],
)
def test_quotation_marks_in_tsv_are_text(read, prompts):
    content = "prompt\ttarget\n" + "".join(f"{prompt}\tx\n" for prompt in prompts)
    assert read("a.tsv", content).sets[0].items == [Item(prompt, "x") for prompt in prompts]


def test_relations_that_differ_in_case_are_one_with_a_note(read):
    imported = read("a.csv", "prompt,target,relation\n[MASK],x,capital\n[MASK],y,Capital\n")
    assert [item.relation for item in imported.sets[0].items] == ["capital", "capital"]
    assert imported.notes == ["The relation 'Capital' is read as 'capital'."]


def test_bmlama_matches_facts_by_row_and_refuses_files_that_cannot_be(tmp_path):
    (tmp_path / "en.tsv").write_text(
        "Prompt\tAns\tCandidate Ans\tSubject\nA is <mask>.\tx\tx, y\tA\nB <mask>\ty\ty\tB\n"
    )
    chinese = "Prompt\tAns\tCandidate\tAns\tSubject\n甲是<mask>。\t丙\t丙, 丁\t甲\n乙<mask>\t丁\t丁\t乙\n"
    (tmp_path / "zh.tsv").write_text(chinese)
    for seed in range(4):
        [en], [zh] = (each.items for each in read_sets(tmp_path, None, Selection(count=1, seed=seed)).sets)
        assert (en.fact, zh.language) == (zh.fact, "zh")
        assert (en.subject, zh.subject, zh.target) in [("A", "甲", "丙"), ("B", "乙", "丁")]
    (tmp_path / "zh.tsv").write_text(chinese + "丙<mask>\t丁\t丁\t丙\n")
    with pytest.raises(KattrError, match="cannot be matched by row"):
        read_sets(tmp_path)


def test_a_lama_folder_gives_google_re_and_squad_and_names_what_it_passes_over(tmp_path):
    write(tmp_path / "relations.jsonl", {"relation": "P19", "template": "[X] was born in [Y] ."})
    write(tmp_path / "TREx/P19.jsonl", {"sub_label": "Ada", "obj_label": "London", "predicate_id": "P19", "uuid": "1"})
    born = {"pred": "/people/person/date_of_birth", "sub_label": "Ada", "obj_label": "1815", "uuid": "2"}
    write(tmp_path / "Google_RE/date_of_birth_test.jsonl", born)
    squad = [{"masked_sentences": [text], "obj_label": "red", "id": text} for text in ("It is [MASK].", "None.")]
    write(tmp_path / "Squad/test.jsonl", *squad)
    write(tmp_path / "Other/notes.jsonl", {"what": "else"})
    imported = read_sets(tmp_path)
    assert {each.name: [item.prompt for item in each.items] for each in imported.sets} == {
        "lama": ["Ada was born in [MASK] ."],
        "lama-google-re": ["Ada (born [MASK])."],
        "lama-squad": ["It is [MASK]."],
    }
    assert sum(imported.skipped.values()) == 2
    assert "Not read: notes.jsonl." in imported.notes


def test_a_blimp_file_with_no_usable_pair_makes_no_set(tmp_path):
    write(tmp_path / "a.jsonl", {"sentence_good": "We saw this owl.", "sentence_bad": "We saw these owl.", "UID": "a"})
    write(tmp_path / "b.jsonl", {"sentence_good": "Who did you see?", "sentence_bad": "See you did who?", "UID": "b"})
    imported = read_sets(tmp_path)
    assert ([len(each.items) for each in imported.sets], sum(imported.skipped.values())) == ([1], 1)


def test_hernandezs_names_are_unescaped_and_known_1000_ends_in_its_answer(read):
    samples = [{"subject": "Brazil", "object": "Bras\\u00edlia"}]
    imported = read(
        "a.json", json.dumps({"name": "capital", "prompt_templates": ["{} has", "Of {}:"], "samples": samples})
    )
    assert [(item.prompt, item.target) for item in imported.sets[0].items] == [
        ("Brazil has [MASK].", "Brasília"),
        ("Of Brazil: [MASK].", "Brasília"),
    ]
    known = [
        {"known_id": 0, "subject": "Vinson", "attribute": "Antarctica", "prompt": "Vinson is in", "template": "{}"}
    ]
    [item] = read("b.json", json.dumps(known)).sets[0].items
    assert (item.prompt, item.target, item.subject) == ("Vinson is in [MASK].", "Antarctica", "Vinson")


def test_nothing_above_or_beside_the_named_columns_goes_without_a_word(read):
    with pytest.raises(KattrError, match=r"line 1.*the header is below it"):
        read("a.csv", f"A is [MASK].,x\n{CSV}")
    assert read("a.csv", f"My [MASK] prompts,\n,\n{CSV}").notes == [
        "What stands above the header is not read (line 1)."
    ]
    assert "no name is not read (line 2)" in read("a.csv", "prompt,target,\nIt [MASK].,is,are\n").notes[0]


def test_a_slash_in_a_typed_answer(read):
    assert "slash in brackets" in read("a.txt", "It is [Lima].\nThey [are/is] here.\n").notes[0]
    with pytest.raises(KattrError, match="slash in brackets"):
        read("a.txt", "It was on [9/11/2001].\n")


def test_a_sample_counts_pairs_where_the_set_turns_out_grammatical(tmp_path):
    rows = [f"Number {place} [MASK].,is,are,{'' if place else 1}" for place in range(6)]
    (tmp_path / "a.csv").write_text("\n".join(["prompt,target,foil,attractors", *rows]))
    [found] = read_sets(tmp_path / "a.csv", selection=Selection(count=2)).sets
    assert (found.kind, len(found.items)) == ("grammatical", 2)


@pytest.mark.parametrize(
    ("name", "text", "target"),
    [
        ("a.csv", "Prompt;Answer\nIt is [MASK].;Lima\n", "Lima"),
        ("a.jsonl", '{"prompt": "It is [MASK].", "answer": "Lima"}\n', "Lima"),
        ("a.csv", "prompt,answer,target\nIt is [MASK].,Lima,Rome\n", "Rome"),
    ],
)
def test_an_answer_is_the_target_unless_there_is_one(read, name, text, target):
    assert read(name, text).sets[0].items[0].target == target
