import random

import pytest

from kattr.engine.workspace import drafts
from kattr.prompts.errors import KattrError
from kattr.prompts.items import Item
from kattr.prompts.templates import from_templates
from kattr.prompts.typed_lines import items_from_lines
from tests.support.processes import replacing_editor


@pytest.mark.parametrize("seed", range(5))
def test_edits_match_a_plain_list_and_undo_and_redo_walk_through_them(workspace, add_set, seed):
    rng, sets, stored = random.Random(seed), workspace.store.sets, add_set("s")
    states = [[]]
    for step in range(25):
        start = rng.randint(0, stored.size)
        stop = rng.randint(start, min(start + 2, stored.size))
        new = [Item(f"{step} {n} [MASK]", "x") for n in range(rng.randint(0, 3))]
        stored = sets.splice(stored, start, stop, new)
        states.append(states[-1][:start] + new + states[-1][stop:])
        assert sets.items(stored, range(stored.size)) == states[-1]
    for step, expected in ((sets.changes.undo, states[-2::-1]), (sets.changes.redo, states[1:])):
        for items in expected:
            step()
            assert sets.items(sets.find("s")) == items


def test_an_edit_of_a_stale_set_is_refused(workspace, add_set):
    stale = add_set("s", ("[MASK]", "a"), ("[MASK]", "b"))
    workspace.store.sets.splice(stale, 0, 1, [])
    with pytest.raises(KattrError, match="changed in the meantime"):
        workspace.store.sets.splice(stale, 0, 1, [])
    assert workspace.set_named("s").size == 1


def test_search_ignores_case_in_any_script_and_takes_wildcards_literally(workspace, add_set):
    stored = add_set("s", ("Столица [MASK]", "x"), ("100% [MASK]", "Été"), Item("[MASK]", "y", relation="P36"))
    found = [workspace.store.sets.search(stored, text) for text in ("СТОЛ", "%", "ÉTÉ", "p36", "_")]
    assert found == [[0], [1], [1], [2], []]


def test_pasted_lines_take_several_shapes():
    text = "Prompt\tTarget\nIt is [MASK].\tParis\n\nIt [mask] so. | is | are\n"
    text += "Go to [Rome].\nThey [are/is] here.\nSee <mask>."
    assert [(i.prompt, i.target, i.foil) for i in items_from_lines(text, {"target": "it"})] == [
        ("It is [MASK].", "Paris", ""),
        ("It [MASK] so.", "is", "are"),
        ("Go to [MASK].", "Rome", ""),
        ("They [MASK] here.", "are", "is"),
        ("See [MASK].", "it", ""),
    ]
    with pytest.raises(KattrError, match="line 3: the prompt has no mask"):
        items_from_lines("[a]\n\nno mask | x", {})


@pytest.mark.parametrize(
    ("patterns", "pairs", "message"),
    [
        ("[X] [Y]\n[X] only", "a|b", "Patterns, line 2"),
        ("[X] [Y]", "a|b\nWashington, D.C., USA", "Pairs, line 2"),
        ("", "a|b", "at least one pattern"),
        ("[X] [Y]\n" * 1001, "a|b\n" * 1000, "1,001,000 prompts"),
    ],
    ids=range(4),
)
def test_bad_templates_are_refused(patterns, pairs, message):
    with pytest.raises(KattrError, match=message):
        from_templates(patterns, pairs)


def test_the_set_commands(kattr, tmp_path):
    kattr("sets", "new", "a", "--pattern", "[X] has [Y].", "--pattern", "[y] is in [x].", "--pair", "Peru, Lima")
    kattr("sets", "edit", "a", "--name", "b", "--tags", "mine, new", "--description", "=Note")
    kattr("sets", "copy", "b", "c")
    shown = kattr("sets", "show", "b", "--json").json
    assert shown["items"][1] == {"prompt": "[MASK] is in Peru.", "target": "Lima", "subject": "Peru"}
    assert [each["name"] for each in kattr("sets", "list", "--search", "MINE", "--json").json["sets"]] == ["b", "c"]
    assert "already named 'c'" in kattr("sets", "edit", "b", "--name", "c", code=2).stderr
    for suffix in ("toml", "csv", "tsv", "jsonl"):
        kattr("sets", "export", "b", "c", tmp_path / f"out.{suffix}")
        kattr("sets", "rm", "b", "c")
        kattr("sets", "import", tmp_path / f"out.{suffix}")
        assert kattr("sets", "show", "b", "--json").json == shown
    kattr("sets", "rm", "b")
    assert kattr("sets", "undo").stdout == "Undid deleting b.\n"
    assert kattr("sets", "show", "b", "--json").json == shown


def test_built_in_sets_stay_deleted_and_are_not_undone(kattr):
    assert "nothing to undo" in kattr("sets", "undo", code=2).stderr
    kattr("sets", "rm", "cow-en")
    kattr("sets", "show", "cow-en", code=2)


def test_an_invalid_edit_is_kept_for_correction(kattr, monkeypatch):
    def edit(old, new, code):
        monkeypatch.setenv("VISUAL", replacing_editor(old, new))
        return kattr("sets", "edit", "france-en", code=code)

    before = kattr("sets", "show", "france-en", "--json").json
    assert "line 10: the prompt has no mask" in edit("France is [MASK].", "Gaul is BLANK.", 2).stderr
    assert kattr("sets", "show", "france-en", "--json").json == before
    assert "Saved" in edit("BLANK", "[MASK]", 0).stdout
    assert kattr("sets", "show", "france-en", "--json").json["items"][0]["prompt"] == "The capital of Gaul is [MASK]."
    assert "'subjet' is not a field" in edit("subject", "subjet", 2).stderr
    assert "Unchanged" in edit("subjet", "subject", 0).stdout


def test_trying_a_prompt_agrees_with_scoring_and_leaves_no_run(kattr):
    tried = kattr("try", "It is [MASK].", "--target", "new paris", "--json").json
    open_ended = kattr("try", "It is [MASK].", "--json").json
    assert kattr("history", "--json").json["runs"] == []
    scored = kattr("attribute", "It is [MASK].", "--target", "new paris", "--json").json
    assert (tried["target_tokens"], tried["rank"]) == (["new", "paris"], scored["rank"])
    assert tried["probability"] == pytest.approx(scored["probability"], rel=1e-4)
    best = open_ended["predictions"][0]
    assert list(open_ended) == ["tokens", "warnings", "predictions"]
    assert best["probability"] == max(each["probability"] for each in open_ended["predictions"]) > 0
    assert kattr("history", "--json").json["runs"][0]["run"] == 1
    assert "cannot spell" in kattr("try", "[MASK]", "--target", "ᚠ", code=2).stderr


def test_an_estimate_counts_what_is_missing_and_learns_from_runs(kattr):
    assert not kattr("run", "france-en", "--estimate", "--json").json["measured"]
    seconds = kattr("run", "france-en", "--json").json["seconds"]
    expected = kattr("run", "france-en", "germany-en", "italy-en", "--estimate", "--json").json
    assert (expected["prompts"], expected["measured"], expected["seconds"]) == (16, True, pytest.approx(2 * seconds))
    assert kattr("run", "italy-en", "--rule", "eleuther", "--estimate", "--json").json["seconds"] > 5 * seconds
    assert len(kattr("history", "--json").json["runs"]) == 1


def test_a_leftover_draft_never_silently_reverts_later_changes(workspace, add_set):
    drafts.open_draft(workspace.store, add_set("s", ("[MASK]", "first")))
    draft = drafts.open_draft(workspace.store, add_set("s", ("[MASK]", "second")))
    assert "second" in draft.read_text()
    draft.write_text(draft.read_text() + "half-typed")
    assert "has changed" not in drafts.open_draft(workspace.store, workspace.set_named("s")).read_text()
    for _ in range(2):
        kept = drafts.open_draft(workspace.store, add_set("s", ("[MASK]", "second"), tags=["new"])).read_text()
        assert (kept.count("has changed"), kept.count("half-typed")) == (1, 1)
