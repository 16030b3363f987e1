"""Fixtures that the tests of scans and of selection share."""

import pytest

from kattr.engine import Lab
from tests.support.corpus import GROUPS
from tests.support.plain_text import PlainModel, write_groups
from tests.support.tiny import save_byte_level


@pytest.fixture(params=["bert", "gpt2", "llama", "gemma"])
def pair(request, inline_worker, tiny, tmp_path):
    """A Lab and the plain model. Llama and Gemma are gated, and Gemma has no adapter."""
    kind = request.param
    shape = {"num_key_value_heads": 2, "head_dim": 16} if kind in ("llama", "gemma") else {}
    name = tiny if kind == "bert" else save_byte_level(tmp_path / kind, kind, True, kind == "llama", **shape)
    return Lab(model=name), PlainModel(name, kind != "bert")


@pytest.fixture
def corpus(tmp_path):
    return write_groups(tmp_path / "texts.jsonl", GROUPS)
