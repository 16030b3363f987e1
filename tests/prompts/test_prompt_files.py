import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kattr.prompts.builtin import builtin_sets
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import FORMATS, read_sets, reading, source
from kattr.prompts.items import KINDS, Item, make_item, make_set

CLEAN = [Item("The capital of France is [MASK].", "Paris"), Item("Well, it is [MASK]; yes.", "NA")]
CSV = 'prompt,target\nThe capital of France is [MASK].,Paris\n"Well, it is [MASK]; yes.",NA\n'
JSONL = "".join(json.dumps(item.given()) + "\n" for item in CLEAN)
TOML = "".join(f'[[items]]\nprompt = "{item.prompt}"\ntarget = "{item.target}"\n' for item in CLEAN)


@pytest.fixture
def read(tmp_path):
    def reading_file(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sets(tmp_path / name, **options)

    return reading_file


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "My prompts, 2nd try\n\n" + CSV.replace("prompt,target", " Prompt , TARGET ") + ",\n\n"),
        ("a.csv", 'sep=;\nprompt;target;\nThe capital of France is [mask].;Paris;\n;;\n"Well, it is <mask>; yes.";NA'),
        ("a.tsv", "target\tprompt\nParis\tThe capital of France is [Mask].\nNA\tWell, it is [MASK]; yes.\n"),
        ("a.csv", CSV.replace(" ", "\xa0")),
        ("a.jsonl", JSONL),
        ("a.jsonl", "\ufeff\n" + JSONL.replace('"prompt"', '"Prompt"').replace("\n", "\r\n\r\n")),
        ("a.toml", TOML),
        ("a.toml", "\ufeff" + TOML.replace("\n", "\r\n").replace("target", "Target")),
    ],
)
def test_ordinary_spellings_give_the_clean_result(read, name, content):
    assert read(name, content).sets == [make_set("a", CLEAN)]


@pytest.mark.parametrize("answer", ["NA", "null", "007", "1.50", "true", "=1+1", "'tis"])
def test_answers_stay_text(read, answer):
    assert read("a.csv", f"prompt,target\nIt is [MASK].,{answer}\n").sets[0].items[0].target == answer


def test_json_numbers_keep_their_spelling(read):
    assert read("a.jsonl", '{"prompt": "[MASK]", "target": 1.50}').sets[0].items[0].target == "1.50"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV + "\nNo mask here,x\n", "line 5: the prompt has no mask"),
        ("a.csv", CSV + "[MASK] and <mask>,x\n", "line 4: the prompt has 2 masks"),
        ("a.csv", CSV + "[MASK]\n", "line 4: the target is missing"),
        ("a.csv", CSV + "Well, [MASK],x\n", "line 4: 3 cells under 2 columns"),
        ("a.csv", CSV + '"Open [MASK],x\n[MASK],y\n', "line 4: a quotation mark"),
        ("a.csv", CSV.encode() + "Caf\xe9 [MASK],x".encode("latin-1"), "line 4: this is not UTF-8"),
        ("a.csv", "sentence,answer\n[MASK],x\n", "header with 'prompt' and 'target'"),
        ("a.csv", "prompt,target,Target\n[MASK],x,y\n", "line 1: the column 'target' appears twice"),
        ("a.csv", "prompt,target,attractors\n[MASK],x,two\n", "line 2: attractors is 'two'"),
        ("a.csv", "prompt,target,kind\n[MASK],x,odd\n", "line 2: the kind is 'odd'"),
        ("a.csv", "prompt,target\n", "holds no prompts"),
        ("a.jsonl", JSONL + "{broken\n", "line 3: not valid JSON"),
        ("a.jsonl", JSONL + "[1]\n", "line 3: each entry must be one JSON object"),
        ("a.jsonl", JSONL + '{"prompt": "[MASK]", "target": {"x": 1}}', "line 3: the target must be text"),
        ("a.jsonl", JSONL + '{"prompt": "[MASK] \\ud800", "target": "x"}', "line 3: the prompt holds a NUL"),
        ("a.toml", TOML + '[[items]]\ntarget = "x"\nprompt = "none"\n', "line 9: the prompt has no mask"),
        ("a.toml", TOML + '[[items]]\ntarget = "x"\n', "line 7: the prompt is missing"),
        ("a.toml", 'target = "x"\nprompts = [\n"[MASK]",\n"none",\n]', "line 4: the prompt has no mask"),
        ("a.toml", TOML + "oops\n", "line 7"),
        ("a.toml", "format = 2\n" + TOML, "upgrade kattr"),
        ("a.toml", "items = 3", "list of tables"),
        ("a.xlsx", CSV, "should end in"),
    ],
)
def test_a_broken_file_names_its_line_and_the_cause(read, name, content, message):
    with pytest.raises(KattrError) as raised:
        read(name, content)
    assert message in str(raised.value)


def test_fields_that_are_not_used_are_reported(read):
    assert read("a.csv", "prompt,target,subjet\n[MASK],x,y\n").ignored_fields == ["subjet"]


def test_files_past_the_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ITEMS", 1)
    with pytest.raises(KattrError, match="line 3: more than 1 prompts"):
        read("a.csv", CSV)
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 10)
    with pytest.raises(KattrError, match="over the limit"):
        read("a.csv", CSV)


awkward = st.sampled_from(
    ["=", "'", '"', ",", ";", "\n", "\r", "\r\n", "\t", "-", "\\", "\x1b", "\u2028", "א", "NA", " "]
)
words = st.lists(awkward | st.text("ab0", min_size=1), max_size=4).map("".join)
items = st.fixed_dictionaries(
    {"prompt": words.map(lambda w: f"{w}[MASK]{w}"), "target": words.map(lambda w: w + "x")},
    optional={"subject": words, "fact": words, "foil": st.just("y"), "attractors": st.integers(0, 4)},
).map(make_item)
sets = st.builds(
    make_set,
    words.map(lambda w: w + "n"),
    st.lists(items, min_size=1, max_size=3),
    st.sampled_from(KINDS),
    words,
    st.lists(words, max_size=2),
)


@pytest.mark.parametrize("file_format", [each for each in FORMATS if each.write], ids=lambda each: each.name)
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(sets, min_size=1, max_size=2, unique_by=lambda each: each.name))
def test_any_sets_come_back_from_a_file_unchanged(tmp_path_factory, file_format, written):
    path = tmp_path_factory.getbasetemp() / f"round-trip{file_format.suffixes[0]}"
    path.write_bytes(file_format.write(written).encode())
    assert read_sets(path).sets == written


def test_built_in_sets_are_varied_and_credited():
    for each in builtin_sets():
        assert len({item.prompt for item in each.items}) == len(each.items) >= 7
        assert "model-written" in each.description.lower()
