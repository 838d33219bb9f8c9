import json

import pytest

from repocrew.llm.encoding import decode, encode


def test_half_a_surrogate_pair_does_not_stop_the_request():
    sent = encode({"messages": [{"content": "a\ud83d"}]})
    assert json.loads(sent) == {"messages": [{"content": "a\ufffd"}]}


@pytest.mark.parametrize("text", ["NaN", "[" * 300 + "]" * 300, "[" * 100_000], ids=len)
def test_json_that_could_not_be_stored_is_refused(text):
    with pytest.raises(ValueError):
        decode(text)
