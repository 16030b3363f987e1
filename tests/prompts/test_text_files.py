"""Files of texts for a scan are read rightly, or refused with their true cause."""

import gzip
import json

import pandas
import pytest

from kattr.prompts import texts
from kattr.prompts.texts import texts_in_file
from tests.support.refusals import refusal


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffOne.\r\n\r\n  Два 二 \r\n".encode()),
        ("a.TXT.gz", gzip.compress("One.\rДва 二".encode(), mtime=0)),
        ("b.jsonl", '{"Text": "One.", "Language": "a"}\n\n{"text": "Два 二", "language": "a"}'.encode()),
    ],
)
def test_files_as_people_save_them(saved, name, content):
    assert list(texts_in_file(saved(name, content))) == [("a", "One."), ("a", "Два 二")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,Text\n1,"One, two."\n2,\n3,Два'),
        ("a.csv", "text\nOne, two.\nДва"),
        ("b.tsv", "lang\ttext\na\tOne, two.\na\tДва"),
        ("a.json", json.dumps(["One, two.", None, "Два"])),
        ("a.json", json.dumps([{"text": "One, two."}, {"text": "Два"}], indent=2)),
        ("a.json", json.dumps({"data": [{"text": "One, two."}, {"text": "Два"}]})),
        ("a.json", pandas.DataFrame({"text": ["One, two.", "Два"]}).to_json()),
        ("a.json", '{"text": "One, two."}\n{"text": "Два"}'),
        ("a.jsonl", '{"text": "One, two."}\n{"text": null}\n{"text": NaN}\n{"text": "Два"}'),
        ("a.parquet", pandas.DataFrame({"text": ["One, two.", None, "Два"]}).to_parquet()),
    ],
    ids=range(10),
)
def test_a_scan_reads_the_text_field_of_any_table(saved, name, content):
    assert list(texts_in_file(saved(name, content))) == [("a", "One, two."), ("a", "Два")]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "sentence,lang\nOne.,en", "Its columns are sentence, lang"),
        ("a.csv", "text,lang,note\nOne.,en\nWell, two.,en", "line 3: the ','"),
        ("a.jsonl", '{"text": "a", "Text": "b"}', "given twice"),
        ("a.txt", '[{"text": "One."}]', "looks like JSON"),
    ],
)
def test_a_scan_refuses_what_it_would_misread(saved, name, content, said):
    assert said in refusal(lambda: list(texts_in_file(saved(name, content))))


def test_blank_lines_count_towards_a_scans_limit_before_any_is_read(saved, monkeypatch):
    path = saved("a.txt.gz", gzip.compress(b"One.\n" + b"\n" * 3_000_000 + b"\xff"))
    assert "line 3000002: this is not UTF-8" in refusal(list, texts_in_file(path))
    monkeypatch.setattr(texts, "LARGEST_FILE", 2_000_000)
    assert "over the limit of 2.0 MB" in refusal(next, texts_in_file(path))
