import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.triggers.commands import MAX_COMMANDS, Command, addressed_in


def addressed(text):
    return addressed_in(text, "the-app")


@pytest.mark.parametrize(
    ("text", "called"),
    [
        ("/helper", {"helper"}),
        ("Hello\r\n  /Helper, look", {"helper"}),
        ("/speckit.plan.", {"speckit.plan"}),
        ("/crew @helper look", {"helper"}),
        ("@The-App[bot]: helper look", {"helper"}),
        ("/helper看一下", {"helper"}),
        ("/crew helper看一下", {"helper"}),
        ("/usr/bin", set()),
        ("try /helper", set()),
        ("    /helper", set()),
        ("> /helper", set()),
        ("`code` /helper", set()),
        ("@the-app-two helper", set()),
        ("/crew why", set()),
    ],
)
def test_a_call_starts_a_line_of_prose(text, called):
    assert addressed(text).called == called


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("/crew", [Command("help")]),
        ("@the-app", [Command("help")]),
        ("/CREW Reject ab12 Not `that` file", [Command("reject", "ab12 Not `that` file")]),
        ("/crew pause\n/crew pause\n@the-app why", [Command("pause"), Command("why")]),
        ("/crewmate approve", []),
        ("<!--\n/crew approve\n-->", []),
        ("> Reply\n/crew approve", []),
        ("@the-app thanks", []),
    ],
)
def test_commands(text, commands):
    assert list(addressed(text).commands) == commands


@pytest.mark.parametrize("written", ["coder", "@Coder", "`coder`", "coder, please"])
def test_a_handle_may_be_decorated(written):
    assert addressed(f"/crew assign {written}").commanded == {"coder"}


def test_one_comment_holds_only_so_many_commands():
    text = "\n".join(f"/crew assign agent-{n}" for n in range(100))
    assert len(addressed(text).commands) == MAX_COMMANDS


def test_an_edit_adds_names_and_never_commands():
    added = addressed("/helper\n@coder\n/crew approve").since(addressed("@helper"))
    assert (added.names, added.commands) == ({"coder"}, ())


@given(st.lists(st.sampled_from(["/crew approve", "@helper", "/helper", " ", "\n", "`", "x"])))
def test_a_quotation_addresses_nobody(pieces):
    found = addressed("\n".join(f"> {line}" for line in "".join(pieces).split("\n")))
    assert not (found.names or found.commands)
