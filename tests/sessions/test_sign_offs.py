import pytest

from repocrew.sessions.sign_offs import adds_nothing

COMMENT = "<b>helper</b>\n\nThe bug is in `split`, which rounds each share down."


@pytest.mark.parametrize(
    ("answer", "has_worked_since", "is_posted"),
    [
        ("Done.", True, False),
        ("The bug is in `split`, which rounds each share down.", True, False),
        ("The bug is in split, which rounds each share down!", False, False),
        ("I've posted the explanation.", False, False),
        ("I replied too early: the bug is in `tip`.", True, True),
        ("It loses one cent in three.", False, True),
        (f"{COMMENT} The fix is `divmod`, and two callers depend on the old result.", False, True),
    ],
)
def test_an_answer_after_a_comment_is_posted_if_it_adds_to_it(answer, has_worked_since, is_posted):
    assert adds_nothing(answer, COMMENT, has_worked_since=has_worked_since) is not is_posted
