from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.github import Intent, Unavailable, marker_of, with_marker, without_marker
from tests.support.github_stub import REPO, comment, hang_up, reply

COMMENTS = f"{REPO}/issues/1/comments"
INTENT = Intent("s1.4", maybe_sent=False, since=datetime(2026, 1, 1, 12, tzinfo=UTC))
OURS = comment(9, "Hello\n\n<!-- repocrew:s1.4 -->")

bodies = st.lists(st.sampled_from(["<!-- repocrew:", "x", " -->", "\n", " ", "é"])).map("".join)


@given(bodies)
def test_the_marker_is_read_back_whatever_the_body(body):
    marked = with_marker(body, "s1.4")
    assert marker_of(marked) == marker_of(marked + "\r\n") == "s1.4"
    assert without_marker(marked) == without_marker(body).rstrip()


def test_only_the_last_thing_in_a_body_is_a_marker():
    assert marker_of("<!-- repocrew:a --> and more") is None


def test_an_edit_does_not_pile_markers_up():
    assert with_marker(OURS["body"], "s1.4") == OURS["body"]


def test_a_long_body_gives_way_to_the_marker():
    marked = with_marker("x" * 70_000, "a")
    assert (len(marked), marker_of(marked)) == (65_535, "a")


@pytest.mark.parametrize("marker", ["", "a b", "a-->b", "a\n"])
def test_a_marker_that_could_not_be_read_back_is_refused(marker):
    with pytest.raises(ValueError, match="marker"):
        with_marker("Hello", marker)


async def test_a_first_attempt_is_one_request(repo, stub):
    stub.on("POST", COMMENTS, reply(OURS, 201))
    await repo.issues.comment(1, "Hello", INTENT)
    assert [seen.body for seen in stub.seen[1:]] == [{"body": OURS["body"]}]


async def test_after_a_dropped_connection_the_post_is_found(repo, stub):
    stub.on("POST", COMMENTS, hang_up)
    stub.on("GET", COMMENTS, reply([OURS]))
    assert (await repo.issues.comment(1, "Hello", INTENT)).id == 9
    assert len(stub.asked("POST", COMMENTS)) == 1
    assert stub.seen[-1].query["since"] == "2026-01-01T11:50:00Z"


@pytest.mark.parametrize("login", ["outsider", "crew", "other[bot]"])
async def test_a_marker_in_anothers_post_means_nothing(repo, stub, login):
    stub.on("POST", COMMENTS, reply({}, 502), reply(OURS, 201))
    stub.on("GET", COMMENTS, reply([comment(8, OURS["body"], login)]))
    assert (await repo.issues.comment(1, "Hello", INTENT)).id == 9


async def test_nothing_is_sent_again_while_the_listing_is_down(repo, stub):
    stub.on("POST", COMMENTS, reply({}, 502))
    stub.on("GET", COMMENTS, reply({}, 503))
    with pytest.raises(Unavailable):
        await repo.issues.comment(1, "Hello", INTENT)
    assert len(stub.asked("POST", COMMENTS)) == 1


async def test_the_post_is_looked_for_before_each_of_a_limited_number_of_attempts(repo, stub):
    stub.on("POST", COMMENTS, reply({}, 502))
    stub.on("GET", COMMENTS, reply([]))
    with pytest.raises(Unavailable):
        await repo.issues.comment(1, "Hello", INTENT)
    assert [seen.method for seen in stub.seen if seen.path == COMMENTS] == ["POST", "GET"] * 8


async def test_a_rate_limited_post_is_simply_sent_again(repo, stub):
    stub.on("POST", COMMENTS, reply({}, 429), reply(OURS, 201))
    assert (await repo.issues.comment(1, "Hello", INTENT)).id == 9
    assert stub.asked("GET", COMMENTS) == []
