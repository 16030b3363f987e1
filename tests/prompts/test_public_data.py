"""Readers for public data sets: small made-up files in each format, and the real ones where they are at hand."""

import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kattr.prompts import fetching
from kattr.prompts.errors import KattrError
from kattr.prompts.formats import read_sets
from kattr.prompts.formats.selection import Selection
from kattr.prompts.items import Item
from tests.support.driving import running_app
from tests.support.samples import write

GULORDAVA = (
    "pattern\tconstr_id\tsent_id\tform\tclass\tn_attr\tlen_prefix\tsent\n"
    'NV\t3\t0\tsleep\twrong\t1\t4\t"The "" idea "" runs . <eos>"\n'
    'NV\t3\t0\tsleeps\tcorrect\t1\t4\t"The "" idea "" runs . <eos>"\n'
)


def fact(subject, answer, **more):
    return {"sub_label": subject, "obj_label": answer, "uuid": subject, **more}


@pytest.fixture
def pararel(tmp_path):
    data = tmp_path / "pararel/data"
    write(data / "pattern_data/graphs_json/P1.jsonl", {"pattern": "[X] is in [Y] ."}, {"pattern": "[Y] holds [X]."})
    write(data / "pattern_data/graphs_json/P2.jsonl", {"pattern": "[X] likes [Y]."}, {"pattern": "No slots."})
    write(data / "trex_lms_vocab/P1.jsonl", *(fact(f"s{n}", "NA") for n in [*range(20), 0]))
    write(data / "trex_lms_vocab/P2.jsonl", fact("a [Y] b", "x"))
    write(data / "trex_lms_vocab/P3.jsonl", fact("lost", "x"))
    return data.parent


def test_pararel_joins_patterns_to_facts_and_reports_what_it_skips(pararel):
    imported = read_sets(pararel)
    items = imported.sets[0].items
    assert items[1] == Item("[MASK] holds s0.", "NA", subject="s0", relation="P1", language="en", fact="s0")
    assert (len(items), items[-1].prompt) == (41, "a [Y] b likes [MASK].")
    assert imported.skipped == {
        "facts that repeat an earlier row": 1,
        "patterns without [X] and one [Y]": 1,
        "facts of P3, which has no patterns": 1,
    }


def test_a_sample_is_seeded_and_keeps_paraphrases_together(pararel):
    first, again, other = (read_sets(pararel, None, Selection.typed("p1", "EN", "5", seed)).sets[0] for seed in "001")
    assert first == again != other
    assert (first.fact_count, len(first.items)) == (5, 10)
    with pytest.raises(KattrError, match="Relations: P1, P2, P3"):
        read_sets(pararel, None, Selection.typed("P99"))


def test_mpararel_joins_languages_on_entities_not_rows(tmp_path):
    peru, chad = {"sub_uri": "Q1", "obj_uri": "Q2"}, {"sub_uri": "Q3", "obj_uri": "Q4"}
    write(tmp_path / "patterns/en/P36.jsonl", {"pattern": "[X] has [Y]"})
    write(tmp_path / "patterns/zh-hans/P36.jsonl", {"pattern": "[X]有[Y]"})
    write(tmp_path / "tuples/en/P36.jsonl", fact("Chad", "N'Djamena", **chad), fact("Peru", "Lima", **peru))
    write(tmp_path / "tuples/zh-hans/P36.jsonl", fact("秘鲁", "利马", **peru))
    for seed in range(4):
        [english], [chinese] = (each.items for each in read_sets(tmp_path, None, Selection(count=1, seed=seed)).sets)
        assert (english.prompt, chinese.prompt, english.fact) == ("Peru has [MASK].", "秘鲁有[MASK]。", chinese.fact)
    assert [each.name for each in read_sets(tmp_path, None, Selection.typed("", "en")).sets] == ["mpararel-en"]


def test_lama_finds_its_templates_beside_or_above(tmp_path):
    file = write(tmp_path / "TREx/P19.jsonl", fact("Ada", "London", predicate_id="P19", evidences=[]))
    with pytest.raises(KattrError, match=r"relations\.jsonl"):
        read_sets(file)
    write(tmp_path / "relations.jsonl", {"relation": "P19", "template": "[X] was born in [Y] ."})
    assert read_sets(file).sets == read_sets(tmp_path).sets
    assert read_sets(file).sets[0].items[0].prompt == "Ada was born in [MASK] ."


def test_blimp_uses_prefix_fields_or_the_one_difference(tmp_path):
    prefixed = {"one_prefix_prefix": "Owls", "one_prefix_word_good": "haven't", "one_prefix_word_bad": "hasn't"}
    file = write(
        tmp_path / "pairs.jsonl",
        {"sentence_good": "Owls haven't sung.", "sentence_bad": "Owls hasn't sang.", **prefixed},
        {"sentence_good": "We saw this owl.", "sentence_bad": "We saw these owl."},
        {"sentence_good": "Who did you see there?", "sentence_bad": "There you see did who?"},
    )
    imported = read_sets(file)
    found = [(item.prompt, item.target, item.foil) for item in imported.sets[0].items]
    assert found == [("Owls [MASK] sung.", "haven't", "hasn't"), ("We saw [MASK] owl.", "this", "these")]
    assert (imported.sets[0].kind, sum(imported.skipped.values())) == ("grammatical", 1)


def test_counterfact_and_dai_read_from_json_lists_and_name_broken_lines(tmp_path):
    rewrite = {"prompt": "{} speaks", "subject": "Ada", "relation_id": "P1", "target_true": {"str": "English"}}
    cases = [{"requested_rewrite": rewrite | {"target_new": {"str": "Thai"}}, "paraphrase_prompts": ["Ada talks in"]}]
    file = tmp_path / "data.json"
    file.write_text(json.dumps(cases, indent=1))
    [facts] = read_sets(file).sets
    assert [(i.prompt, i.target) for i in facts.items] == [
        ("Ada speaks [MASK].", "English"),
        ("Ada talks in [MASK].", "English"),
    ]
    assert facts.fact_count == 1
    file.write_text("[\n" + json.dumps(cases[0]) + ',\n{"requested_rewrite": {}}]')
    with pytest.raises(KattrError, match=r"line 3: the requested_rewrite\.prompt is missing"):
        read_sets(file)

    bags = '[[["A [MASK].", "x", "P36(capital)"], ["B [MASK].", "x", "P36(capital)"]],\n[["C [MASK].", "x", "P1(y)"]]'
    file.write_text(bags + "]")
    [facts] = read_sets(file).sets
    assert ([item.relation for item in facts.items], facts.fact_count) == (["P36", "P36", "P1"], 2)
    file.write_text(bags)
    with pytest.raises(KattrError, match="line 2: the file must end"):
        read_sets(file)


def test_gulordava_masks_by_index_and_answers_with_the_form(tmp_path):
    file = tmp_path / "generated.tab"
    file.write_text(GULORDAVA)
    expected = Item('The " idea " [MASK] .', "sleeps", "sleep", attractors=1, construction="NV 3")
    assert read_sets(file).sets[0].items == [expected]
    file.write_text(GULORDAVA + "NV\t4\t0\tgo\tcorrect\t0\t0\tAlone .\n")
    with pytest.raises(KattrError, match="line 4: this sentence has one row"):
        read_sets(file)


def test_all_the_real_data_imports_with_the_right_counts(shared, kattr, workspace):
    imported = kattr("sets", "import", shared / "data", "--json").json
    counts = {each["name"]: (each["items"], each["facts"]) for each in imported["sets"]}
    assert counts["pararel"] == (224_674, 27_610)
    assert [count for name, count in counts.items() if name.startswith("bmlama")] == [(6792, 6792)] * 17
    assert counts["known-1000"][0] == 1209
    relations = [json.loads(file.read_text()) for file in (shared / "data/relations").rglob("*.json")]
    assert counts["relations"][0] == sum(len(each["samples"]) * len(each["prompt_templates"]) for each in relations)
    twins = (f"{kind}_{part}" for kind in ("simple", "nounpp") for part in ("train", "test"))
    assert [counts[name][0] for name in twins] == [480, 120, 1920, 480]
    assert (counts["lama"], counts["dai-bags"]) == ((12, 12), (140, 10))
    assert [items for name, (items, _) in counts.items() if name.startswith("blimp")] == [1000, 1000]
    for language in ("de", "en", "fr", "he", "zh-hans"):
        files = (shared / f"data/mpararel/{part}/{language}/P36.jsonl" for part in ("patterns", "tuples"))
        patterns, facts = (len(file.read_text().splitlines()) for file in files)
        assert counts[f"mpararel-{language}"] == (patterns * facts, facts)
    pairs = workspace.store.sets.items(workspace.set_named("gulordava-english"))
    assert [sum(item.attractors == count for item in pairs) for count in range(3)] == [330, 70, 10]
    assert len({item.construction for item in pairs if item.attractors == 2}) == 1
    published = (shared / "reference/published_agreement_logits.jsonl").read_text().splitlines()
    ours = {(item.prompt.lower(), item.target.lower(), item.foil.lower()) for item in pairs}
    assert {(row["prompt"].lower(), row["good"], row["bad"]) for row in map(json.loads, published)} <= ours


def test_the_pinned_checksums_are_those_of_the_real_data(shared):
    real = {hashlib.sha256(f.read_bytes()).hexdigest() for f in (shared / "data").rglob("*") if f.is_file()}
    assert {checksum for each in fetching.catalogue().values() for checksum in each.files.values()} <= real


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in for Gulordava's repository on loopback. Gives the served file."""
    name = "data/agreement/English/generated.tab"
    files = {name: hashlib.sha256(GULORDAVA.encode()).hexdigest()}
    data = fetching.PublicData("gulordava", "Pairs", "owner/repo", "abc123", "CC BY-NC 4.0", files)
    for module in ("kattr.prompts.fetching", "kattr_tui.sets.importing"):
        monkeypatch.setattr(f"{module}.catalogue", lambda: {"gulordava": data})
    served = tmp_path / "www/owner/repo/abc123" / name
    served.parent.mkdir(parents=True)
    served.write_text(GULORDAVA)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        monkeypatch.setenv("KATTR_DATA_MIRROR", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        httpd.shutdown()


def test_fetch_shows_the_licence_checks_each_file_and_keeps_it(kattr, server, workspace):
    server.write_text(GULORDAVA.replace("idea", "plan"))
    assert "does not match its checksum" in kattr("sets", "fetch", "gulordava", code=2).stderr
    server.unlink()
    assert "404" in kattr("sets", "fetch", "gulordava", code=2).stderr
    assert not workspace.store.sets.find("gulordava-english")
    server.write_text(GULORDAVA)
    result = kattr("sets", "fetch", "gulordava", "--json")
    assert "Licence: CC BY-NC 4.0" in result.stderr
    assert result.json["sets"] == [{"name": "gulordava-english", "items": 1, "facts": 1}]
    server.unlink()
    assert "Added again" in kattr("sets", "fetch", "gulordava", "--name", "again").stdout


async def test_the_app_fetches_after_showing_the_licence(workspace, tiny, server):
    async with running_app(workspace, tiny) as app:
        await app.menu("More", "Download")
        await app.sees("Licence: CC BY-NC 4.0")
        await app.press("enter")
        await app.sees("─ gulordava-english", "[sleeps/sleep]")


async def test_the_app_picks_previews_filters_and_imports(workspace, tiny, pararel, monkeypatch):
    monkeypatch.chdir(pararel.parent)
    async with running_app(workspace, tiny, (80, 24)) as app:
        await app.press("i")
        await app.sees("pararel/", "workspace/")
        await app.press("down", "enter")
        await app.sees("ParaRel. pararel: 41 prompts, 21 facts", "Skipped facts that repeat", "s0 is in [NA] .")
        await app.press("tab", "tab", "tab", "P", "1", "tab", "tab", "3")
        await app.sees("6 prompts, 3 facts")
        await app.press("enter")
        await app.sees("─ pararel", "1 of 6")
        await app.press("i")
        await app.type("pararel")
        await app.press("enter")
        await app.sees("A different set is already named 'pararel'")
        assert workspace.set_named("pararel").size == 6
