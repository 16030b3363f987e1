"""Seeded properties of the file readers."""

import csv
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from kattr.prompts.errors import KattrError
from kattr.prompts.formats import SUFFIXES, read_sets
from kattr.prompts.items import MASK, Item

words = st.text("abcé巴 ,;'\"", min_size=1, max_size=8).map(lambda text: f"w{text}w")
SAMPLES = [
    b'format = 1\ntarget = "x"\n[[items]]\nprompt = "a [MASK]"\nattractors = 1\n',
    b"prompt,target,attractors\na [MASK],x,1\n",
    b'{"prompt": "a [MASK]", "target": "x", "attractors": 1}\n',
    b'[[["a [MASK]", "x", "P1(r)"]]]',
    b'{"sentence_good": "It is here.", "sentence_bad": "It are here.", "UID": "u"}\n',
    b'[{"requested_rewrite": {"prompt": "{} is", "subject": "s", "target_true": {"str": "x"}}}]',
    b"pattern\tconstr_id\tsent_id\tform\tclass\ttype\tn_attr\tlen_prefix\tsent\np\t0\t0\tis\tcorrect\tg\t0\t1\ta b\n",
]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.lists(st.tuples(words, words), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["", "My prompts\n", "\n\n", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, rows, separator, case, above, ending):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "saved.csv"
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    writer.writerows([[case("prompt"), case("target")], *([f"{start} {case(MASK)}", answer] for start, answer in rows)])
    path.write_bytes((above + text.getvalue()).encode())
    assert list(read_sets(path).sets[0].items) == [Item(f"{start} {MASK}", answer) for start, answer in rows]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.sampled_from(SAMPLES),
    st.integers(0, 120),
    st.integers(0, 12),
    st.binary(max_size=4) | st.sampled_from([b"null", b"[]", b"{}", b"-1", b'"']),
    st.sampled_from(sorted(SUFFIXES)),
)
def test_a_damaged_file_gives_valid_items_or_a_message(tmp_path_factory, sample, start, length, patch, suffix):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    path.write_bytes(sample[:start] + patch + sample[start + length :])
    with suppress(KattrError):
        assert all(item.prompt.count(MASK) == 1 and item.target for each in read_sets(path).sets for item in each.items)
