import json

from hypothesis import given
from hypothesis import strategies as st

from repocrew.llm.encoding import Repeated, encode

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
objects = st.dictionaries(st.text(), values, max_size=4)


@given(objects, st.lists(objects | objects.map(Repeated), max_size=4))
def test_a_request_reads_back_whole_however_often_it_is_sent(settings, messages):
    request = {**settings, "messages": messages}

    assert json.loads(encode(request)) == json.loads(encode(request)) == request


def test_a_changed_copy_has_its_own_bytes():
    first = Repeated(role="user", content="one")
    encode({"messages": [first]})

    sent = json.loads(encode({"messages": [Repeated(first, content="two")]}))
    assert sent == {"messages": [{"role": "user", "content": "two"}]}


def test_half_a_surrogate_pair_does_not_stop_the_request():
    assert json.loads(encode({"messages": [Repeated(content="a\ud83d")]})) == {
        "messages": [{"content": "a?"}]
    }
