"""A space after a CSV's comma may be padding, the start of an answer, or the sign of a sentence that was cut."""

import pandas
import pytest

from kattr.engine.lab.group_files import neurons_in_file
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets
from kattr.prompts.items import Item
from kattr.prompts.texts import texts_in_file

SUBJECTS = "prompt,target,subject\n"
FOILS = "prompt,target,foil\n"
TIGHT = "Peru is ruled from,Lima,Peru\nItaly is ruled from,Rome,Italy\n"
SPACED = "Peru is ruled from, Lima,Peru\n" * 12
PADDED = "prompt, target, foil\n" + "Peru is ruled from, Lima, Rome\n" * 3


def read(path):
    return read_sets(path, continues=lambda: True)


@pytest.mark.parametrize(
    ("content", "prompt"),
    [
        ("prompt,target\nCount: 1 2 3, 4", "Count: 1 2 3 [MASK]"),
        (FOILS + "Count: 1 2 3, 4, 5\nCount: 5 6 7, 8, 9", "Count: 1 2 3 [MASK]"),
        ("prompt, target, foil\nIt ended in 17, 44,45", "It ended in 17[MASK]"),
        ('"prompt", "target"\nIt ended in 17, 44', "It ended in 17[MASK]"),
        ('prompt, target\nCount: 1 2 3, " 4"', "Count: 1 2 3 [MASK]"),
        (SUBJECTS + "秘鲁有[MASK]。, 利马, 秘鲁\n法国有[MASK]。, 巴黎, 法国", "秘鲁有[MASK]。"),
    ],
)
def test_the_file_decides_whether_a_space_is_padding(saved, content, prompt):
    assert read(saved("a.csv", content)).sets[0].items[0].prompt == prompt


def test_a_space_that_changes_the_text_gets_a_note(saved):
    [note] = read(saved("a.csv", "prompt,target\nIt is, Lima\nIt is [MASK]., Rome\n秘鲁有[MASK]。, 利马")).notes[:1]
    assert "space before an answer" in note and "(line 4)" in note


@pytest.mark.parametrize(
    "content",
    [
        *(
            start + row
            for start in (SUBJECTS, FOILS, SUBJECTS + TIGHT, FOILS + TIGHT, SUBJECTS + SPACED, FOILS + SPACED, PADDED)
            for row in (
                "In 1990, Germany moved its capital from Bonn, to",
                "When John and Mary left, John gave it to,Mary",
                "It has 1,000 people and is called [MASK].,Foo",
            )
        ),
        SUBJECTS + "Monday, Tuesday, Wednesday",
        FOILS + "Monday, Tuesday, Wednesday",
        FOILS + TIGHT + "Monday, Tuesday, Wednesday",
        SUBJECTS + SPACED + "Monday, Tuesday, Wednesday",
        FOILS + TIGHT + "At Yahoo!, the CEO was,Mayer",
        SUBJECTS + SPACED + "At Yahoo!, the CEO was,Mayer",
        FOILS + TIGHT + "It is [MASK].,Washington, D.C.",
    ],
)
def test_a_cut_row_is_refused(saved, content):
    with pytest.raises(KattrError, match=f"line {len(content.splitlines())}: the ',' .* in quotes"):
        read(saved("a.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        FOILS + TIGHT + "Of course, Paris, is",
        FOILS + SPACED + "Of course, it is, Paris",
        "prompt,target,notes\nIt is,Lima,\nIt is,Washington, D.C.",
    ],
)
def test_a_row_that_may_as_well_be_whole_gets_a_note(saved, content):
    note = read(saved("a.csv", content)).remarks[0]
    assert "ending a cell" in note and f"(line {len(content.splitlines())})" in note


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("prompt target subject", [("Paris is in", " France", "Paris"), ("Rome is in", "Italy", "Rome")]),
        ("prompt target foil", [("The keys", " are not", " is not")]),
        ("prompt target foil", [("The keys", " are", " is"), ("The key", "is", "are")]),
        ("prompt target foil io s", [("Mary met John. John gave it to", " Mary", " John", " Mary", " John")] * 2),
        ("prompt target foil kind_of", [("Then, Mary met John. He gave it to", " Mary", " John", "ABB")] * 2),
        ("prompt target notes", [("It is", "Lima", " check this"), ("It was", "Rome", "fine")]),
        ("prompt target notes", [("She said that", " it was much too late", "a")] * 2),
        ("prompt target subject", [("Al is in", " United States of America", "Al"), ("Bo is in", " Peru", "Bo")]),
    ],
)
def test_what_pandas_writes_with_leading_spaces_is_read(tmp_path, columns, rows, index):
    pandas.DataFrame(rows, columns=columns.split()).to_csv(tmp_path / "a.csv", index=index)
    found = [(item.prompt, item.target) for item in read(tmp_path / "a.csv").sets[0].items]
    assert found == [(f"{row[0]} [MASK]", row[1].strip()) for row in rows]


def test_a_trailing_comma_is_refused_only_if_a_cut_could_explain_it(saved):
    quoted = read(saved("a.csv", FOILS + '"It is","a","b"\n"It was","c","d",'))
    assert quoted.sets[0].items[1] == Item("It was [MASK]", "c", "d")
    with pytest.raises(KattrError, match="line 3: the row has one ',' too many"):
        read(saved("a.csv", FOILS + "It is,a,b\nIt has 1,000,d,"))


@pytest.mark.parametrize("content", ["text,label\nHello, world", "text,label\nOne.,a\nTwo.,b\nHello, world"])
def test_a_scan_refuses_a_cut_text(saved, content):
    with pytest.raises(KattrError, match="'Hello, world' may be part of the text"):
        list(texts_in_file(saved("a.csv", content)))


@pytest.mark.parametrize(
    "content",
    [
        ",text,label\n0, = Title = ,a\n1,,a\n2,It began,a",
        ",text,source\n0, = Title = ,x\n1, It began,y",
        "text,label\n= Title =, a\nIt began, a",
        "text,label,notes\n= Title =,a, check\nIt began,a,fine",
    ],
)
def test_a_scan_reads_rows_with_spaces_that_cut_no_text(saved, content):
    assert list(texts_in_file(saved("a.csv", content))) == [("a", "= Title ="), ("a", "It began")]


def test_a_csv_of_one_column_has_no_separator(saved):
    path = saved("a.csv", 'text\nOne\ttwo, three\n"Four,\nfive"\n"Six" it is')
    assert [each.text for each in texts_in_file(path)] == ["One\ttwo, three", "Four,\nfive", '"Six" it is']


def test_a_groups_numbers_are_never_taken_for_cut_text(saved):
    assert neurons_in_file(saved("a.csv", "layer,index,score\n1, 2,0.5\nL3, 4,0.1")) == [(1, 2), (3, 4)]
