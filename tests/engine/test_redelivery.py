from datetime import UTC, datetime, timedelta

import pytest

from repocrew.engine.delivery_log import REDELIVERY_WINDOW
from repocrew.engine.redelivery import is_due, is_recoverable
from repocrew.github.app import DeliveryAttempt

FIRST_START = datetime(2026, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def attempts(*statuses, at=FIRST_START + MINUTE):
    return [
        DeliveryAttempt(
            id=n, guid="g", event="issues", delivered_at=at, status_code=s, redelivery=n > 0
        )
        for n, s in enumerate(statuses)
    ]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        pytest.param(attempts(0), True, id="no answer"),
        pytest.param(attempts(503, 502, 401), True, id="failures that can be mended"),
        pytest.param(attempts(200), True, id="a relay answered"),
        pytest.param(attempts(400), True, id="refused once"),
        pytest.param(attempts(400, 400), False, id="refused again"),
        pytest.param(attempts(0, 202), False, id="it goes elsewhere"),
        pytest.param(attempts(0, 0)[1:], False, id="the first attempt is behind us"),
        pytest.param(attempts(202, at=FIRST_START - MINUTE), False, id="another database has it"),
        pytest.param(attempts(0, at=FIRST_START - MINUTE), True, id="missed during set-up"),
    ],
)
def test_which_deliveries_that_we_lack_are_asked_for(log, expected):
    assert is_recoverable(log, FIRST_START) == expected


def test_a_delivery_that_keeps_failing_is_tried_a_dozen_times():
    log, at = attempts(0, at=FIRST_START), FIRST_START
    while at < FIRST_START + REDELIVERY_WINDOW:
        if is_due(log, at):
            log += attempts(0, at=at)
        at += MINUTE
    assert len(log) - 1 == 12
