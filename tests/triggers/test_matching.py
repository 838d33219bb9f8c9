import pytest

from repocrew.triggers.commands import addressed_in
from repocrew.triggers.events import WorkflowRun
from repocrew.triggers.matching import Miss, Situation, match, path_objection, starts_an_agent
from tests.support.events import definition, event, post, pull

BOT = "the-app[bot]"
RUN = WorkflowRun(id=1, name="CI", head_branch="change", head_sha="b")


def fired(triggers, happened, *, user_invocable=True, **situation):
    agent = definition(triggers=triggers, aliases=["@Org/Team"], user_invocable=user_invocable)
    addressed = addressed_in(happened.post.body if happened.post else "", "the-app")
    result = match(agent, Situation(happened, BOT, addressed, **situation))
    return () if isinstance(result, Miss) else result


def comment(body, **facts):
    return event("posted", post=post(body=body), **facts)


def review(state, body=""):
    return event("posted", item=pull(), post=post(kind="review", review_state=state, body=body))


@pytest.mark.parametrize(
    ("triggers", "happened", "expected"),
    [
        ("pull_request", event("opened", item=pull()), "pull_request"),
        ("pull_request", event("reopened", item=pull()), None),
        ("pull_request", event("opened", post=post(kind="issue")), None),
        ("issue_opened", event("opened", item=pull()), None),
        ("issue_opened", event("edited", post=post(kind="issue")), None),
        ({"labels": ["Straße"]}, event("labeled", subject="STRASSE"), "labels"),
        ({"labels": True}, event("labeled", subject="any"), "labels"),
        ("mention", event("labeled", subject="agent: helper"), "issue_assigned"),
        ("mention", event("labeled", subject="agent:helper-two"), None),
        ("mention", event("assigned", subject=BOT), None),
        ("mention", comment("/crew request helper"), None),
        ("review_requested", event("review_requested", subject="org/team"), "review_requested"),
        ("review_requested", comment("@helper"), None),
        ("issue_assigned", event("assigned", subject="helper"), None),
    ],
)
def test_what_fires(triggers, happened, expected):
    assert fired(triggers, happened) == ((expected,) if expected else ())


def test_an_agent_that_people_cannot_invoke_is_neither_mentioned_nor_assigned():
    for body in ("@helper", "/crew assign helper"):
        assert fired("mention", comment(body))
        assert not fired("mention", comment(body), user_invocable=False)


def test_a_post_gives_every_trigger_that_it_fires_with_the_mention_first():
    opened = event("opened", post=post(kind="issue", body="@helper"))
    assert fired("issue_opened, mention", opened) == ("mention", "issue_opened")
    feedback = review("commented", "@helper")
    both = fired("review_feedback, mention", feedback, opening_agent="helper")
    assert both == ("mention", "review_feedback")


def test_follow_ups_are_for_the_agent_that_opened_the_pull_request():
    triggers = "review_feedback, workflow_failure"
    for happened in (review("changes_requested"), event("workflow_failed", actor=BOT, run=RUN)):
        assert fired(triggers, happened, opening_agent="helper")
        assert not fired(triggers, happened, opening_agent="other")
    assert not fired(triggers, review("approved"), opening_agent="helper")


@pytest.mark.parametrize(
    ("welcome", "actor", "acting_agent", "expected"),
    [
        (False, "updater[bot]", None, False),
        (True, "updater[bot]", None, True),
        (["Updater"], "updater[bot]", None, True),
        (["updater[bot]"], "other[bot]", None, False),
        (["@coder"], BOT, "coder", True),
        (["coder"], BOT, "reviewer", False),
        (True, BOT, "helper", False),
    ],
)
def test_bots(welcome, actor, acting_agent, expected):
    triggers = {"mention": True, "respond_to_bots": welcome}
    result = fired(triggers, comment("@helper", actor=actor), acting_agent=acting_agent)
    assert bool(result) is expected


@pytest.mark.parametrize(
    ("changed", "matches"),
    [
        (["src/a.py"], True),
        (["src/a.md", "a.py"], False),
        (["a.py", "src/a.py"], True),
        ([], False),
    ],
)
def test_one_and_the_same_file_must_pass_both_path_filters(changed, matches):
    triggers = definition(triggers={"paths": ["src/"], "paths_ignore": ["*.md"]}).triggers
    assert (path_objection(triggers, changed) is None) is matches


def test_the_labels_that_start_an_agent():
    agents = [
        definition(triggers={"labels": ["go"]}),
        definition(trigger={"on": "label", "label": "ok"}),
    ]
    labels = ["Go", "OK", "Agent:future", "agent", "bug"]
    assert [each for each in labels if starts_an_agent(each, agents)] == labels[:3]
