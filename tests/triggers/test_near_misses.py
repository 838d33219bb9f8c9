import pytest

from repocrew.triggers.commands import Addressed
from repocrew.triggers.events import Post
from repocrew.triggers.matching import NOT_MENTIONED, Miss
from repocrew.triggers.near_misses import near_misses, with_near_miss
from tests.support.events import definition, event, issue

NAMES = {"helper", "reviewer"}


def reasons(body, kind="posted", before="", counted=()):
    post = Post(kind="comment", id=1, body=body, body_before_edit=before)
    addressed = Addressed(frozenset(counted))
    return near_misses(event(kind, item=issue(), post=post), "app", addressed, NAMES)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("`@helper` hello", "in code, a quote"),
        ("```\n/helper hello\n```", "in code, a quote"),
        ("> @Helper hello", "in code, a quote"),
        ("> /crew assign helper", "in code, a quote"),
        ("<!-- @helper -->", "HTML comment"),
        ("@hepler hello", "no agent `hepler`; did you mean `@helper`?"),
        ("/helpr hello", "did you mean `@helper`?"),
        ("@helper hello", "the login of a person with write access"),
        ("/crew assign helper", "a command counts only"),
    ],
)
def test_a_call_that_did_not_count_is_explained(body, reason):
    [(name, given)] = reasons(body).items()

    assert name == "helper" and reason in given


@pytest.mark.parametrize(
    "body", ["hello", "me@helper.org", "@helper/team", "@somebody", "src/helper"]
)
def test_other_text_is_no_near_miss(body):
    assert reasons(body) == {}


def test_a_call_that_counted_needs_no_explanation_and_an_old_one_does():
    assert reasons("@helper, not `@helper` or @helpr", counted=["helper"]) == {}
    assert "before the edit" in reasons("@helper hi", "edited", before="@helper")["helper"]


def test_a_reason_that_matters_is_kept_beside_the_near_miss():
    agent = definition()
    near = {agent.handle: "near"}

    assert with_near_miss(NOT_MENTIONED, agent, near) == Miss("near")
    assert with_near_miss(Miss("it is disabled"), agent, near) == Miss("it is disabled; and near")
    assert with_near_miss(NOT_MENTIONED, agent, {}) == NOT_MENTIONED
