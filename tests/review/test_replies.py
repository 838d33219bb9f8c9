import pytest

from repocrew.review.replies import meaning_of, own_words

DISPUTES = [
    "This is wrong: `items` is never empty.",
    "No, the caller holds the lock.",
    "Thanks, but that's intentional.",
    "Thanks! It\N{RIGHT SINGLE QUOTATION MARK}s by design, though.",
    "False positive",
    "Please don't flag missing docstrings.",
    "Good point, but it can't happen here.",
    "Not a bug. The input is already validated.",
    "We always use floats here.",
    "That's not right.",
    "We don't want remarks on naming.",
    "👎",
    "That's incorrect, it's done in the caller.",
    "Wrong, the value is updated in the constructor.",
    "No, this is resolved at import time.",
    "Not needed, the size is fixed.",
    "No. It runs on it only once.",
    "Works as intended.",
    "Yes, this is expected.",
    "This is fine for finding the maximum.",
    "Wrong, it is checked and updated by the caller, or auto-updated.",
    "Please don't report this issue anymore.",
    "This is fine for now.",
    "Thanks, this is expected.",
    "Right, but the caller already validates it.",
    "Fixed the other one, but this is intentional.",
    "Updated the comment. The behaviour is intentional.",
    "No, I removed it deliberately.",
    "Not a bug, we now check it in the caller.",
    "Wrong, by then it has been updated by the caller.",
    "No, it can only be removed by an admin.",
]
ASKS = ["Why?", "Is this intentional?", "Done. Is that enough?", "can you show an example", "なぜ?"]
CONCEDES = [
    "You're right, fixed.",
    "Good catch, that was not intentional.",
    "My bad",
    "Thanks for catching the incorrect index!",
    "Thanks, I misread the docs.",
]
NEITHER = [
    "done",
    "Thanks!",
    "Thanks, that was wrong indeed. Fixed in abc123.",
    "Done: I removed the unnecessary check.",
    "No problem, will do.",
    "Fixed, so this can't happen any more.",
    "Fixed, it works as intended.",
    "Done. Not an issue anymore.",
    "Fixed in abc123, no issue now",
    "Thanks, no problem.",
    "Removed the unnecessary check.",
    "I've added a check for invalid input.",
    "It's fine now.",
    "That was wrong, and should be fixed by abc123.",
    "Yes, that is wrong. I'll push a fix.",
    "True, this is never closed.",
    "Ouch, wrong sign.",
    "It was wrong and I fixed it",
    "That was unnecessary so I removed it",
    "It was wrong but is now fixed",
    "The old value was incorrect and has been updated",
    "This was wrong. Should be resolved now",
    "> This is wrong. Why?\n\nDone",
    "Now it is `a ? wrong : b`, see https://example.invalid/x?",
    "",
]


@pytest.mark.parametrize("reply", DISPUTES + ASKS + CONCEDES + NEITHER)
def test_what_a_reply_means(reply):
    meaning = meaning_of(reply)

    assert meaning.disputes is (reply in DISPUTES)
    assert meaning.asks is (reply in ASKS)
    assert meaning.concedes is (reply in CONCEDES)


def test_own_words_leave_out_quotes_code_blocks_and_hidden_text():
    reply = "> Planted.\n\nWe allow\r\n`eval`. <!-- Planted. -->\n\n```\nPlanted.\n```\n"

    assert own_words(reply) == "We allow `eval`."
