import base64
import csv
import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from kattr.engine.views import VIEWS
from kattr.prompts.builtin.agreement import agreement_set
from tests.support.driving import running_app

HOSTILE = "=1+1 $\\frac$ <b>_巴黎"


def test_reproduce_writes_twelve_figures_and_every_view_exports(kattr, tmp_path, add_set):
    add_set(HOSTILE, *agreement_set(seed=1, rounds=1).items)
    result = kattr("reproduce", "--quick", "--agreement", HOSTILE, "--out", tmp_path / "out", "--json")
    claims, page = result.json["claims"], (tmp_path / "out/report.html").read_text()
    assert {claim["figure"] for claim in claims} == set(range(1, 13))
    assert {claim["verdict"] for claim in claims} <= {"holds", "partly", "does not hold", "too little data"}
    assert claims == json.loads((tmp_path / "out/claims.json").read_text())["claims"]
    sections = page.split('<h2 id="figure-')[1:]
    assert len(sections) == 12
    for section in sections:
        ElementTree.fromstring(base64.b64decode(re.search('svg\\+xml;base64,([^"]+)', section)[1]))
    assert not re.search('(src|href)="(?!data:|#)', page)
    assert "$\\frac$ &lt;b&gt;" in page

    kattr("compare", *VIEWS["methods"].examples, "--limit", 2)
    kattr("run", *VIEWS["tokens"].examples, "--at", "all")
    for name in VIEWS:
        sets = [HOSTILE] if VIEWS[name].examples == ("agreement",) else []
        for suffix in ("csv", "json", "svg"):
            kattr("view", name, *sets, "--out", tmp_path / f"view.{suffix}")
        rows = kattr("view", name, *sets, "--json").json["rows"]
        assert rows == json.loads((tmp_path / "view.json").read_text())["rows"] != []
        assert list(csv.DictReader((tmp_path / "view.csv").read_text().splitlines())) == [
            {key: "" if value is None else str(value) for key, value in row.items()} for row in rows
        ]
        assert "n =" in "".join(ElementTree.parse(tmp_path / "view.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", "$\\frac$ &lt;b&gt;_巴黎".encode()), ("csv", b",'=1+1 ")],
)
def test_one_chart_exports_with_users_text_as_text(kattr, add_set, tmp_path, suffix, expected):
    add_set(HOSTILE, ("It is [MASK].", "Paris"))
    kattr("run", HOSTILE)
    kattr("view", "layers", HOSTILE, "--chart", "max", "--out", tmp_path / f"max.{suffix}")
    assert expected in (tmp_path / f"max.{suffix}").read_bytes()


def test_bad_exports_are_refused(kattr, tmp_path):
    kattr("run", "france-en", "germany-en")
    assert "should end in" in kattr("view", "layers", "--out", tmp_path / "a.docx", code=2).stderr
    assert "Cannot write" in kattr("view", "layers", "--out", tmp_path / "no/a.csv", code=2).stderr
    assert "It has: selected, max, mean, std" in kattr("view", "layers", "--chart", "x", code=2).stderr
    assert "no figure" in kattr("view", "overlap", "--chart", "neurons", "--out", tmp_path / "a.png", code=2).stderr
    assert "has no pairs" in kattr("reproduce", "--agreement", "france-en", code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["workspace"]


async def test_the_app_reproduces_shows_every_view_and_exports(workspace, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.menu("More", "Test the paper")
        await app.press("enter")
        await app.sees("The paper's claims", "Claim and evidence")
        assert (tmp_path / "kattr-report/report.html").exists()
        await app.press("escape")
        titles = {
            "layers": "Selected neurons",
            "overlap": "Overlap of",
            "languages": "Across languages",
            "agreement": "Good and bad",
            "attractors": "Variation by",
            "decided": "Decided and",
            "kinds": "Where each",
        }
        for name, title in titles.items():
            await app.view(name)
            await app.mark_examples()
            await app.sees(title)
        (tmp_path / "kinds.csv").write_text("precious")
        await app.press("x", "end", *["backspace"] * 3, *"csv", "enter")
        await app.sees("kinds.csv exists")
        assert (tmp_path / "kinds.csv").read_text() == "precious"
        await app.press("enter")
        assert (tmp_path / "kinds.csv").read_text().startswith("kind,n,peak")


def test_an_export_names_the_model_as_it_was_asked_for(kattr, tiny, tmp_path):
    kattr("run", "france-en")
    copy = str(shutil.copytree(tiny, tmp_path / "copied"))
    assert kattr("run", "france-en", "--json", model=copy).json["cached"] == 8
    for options in ((), ("--run", 2)):
        kattr("view", "layers", "france-en", "--out", tmp_path / "out.json", *options, model=copy)
        assert copy in (tmp_path / "out.json").read_text() and tiny not in (tmp_path / "out.json").read_text()
