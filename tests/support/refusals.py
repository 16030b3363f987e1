"""The message with which a call is refused."""

import pytest

from kattr.prompts.errors import KattrError


def refusal(reader, *arguments):
    with pytest.raises(KattrError) as raised:
        reader(*arguments)
    return str(raised.value)
