from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.web.dashboard import charts, formats


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (formats.compact, 0, "0"),
        (formats.compact, 999, "999"),
        (formats.compact, 12_345, "12.3k"),
        (formats.compact, 999_999, "1M"),
        (formats.dollars, 0, "$0.00"),
        (formats.dollars, 0.2, "<$0.01"),
        (formats.dollars, 123_456, "$1,234.56"),
        (formats.duration, 59.6, "1 min 0 s"),
        (formats.duration, 3720, "1 h 2 min"),
        (formats.with_code, "`<a>` & b", "<code>&lt;a&gt;</code> &amp; b"),
    ],
)
def test_figures_are_written_for_people(write, value, text):
    assert write(value) == text


@given(st.lists(st.floats(0, 1e12), min_size=1, max_size=40))
def test_a_bar_is_as_high_as_the_axis_says(values):
    days = {date(2026, 1, 1) + timedelta(days=n): value for n, value in enumerate(values)}

    bars, ticks, _ = charts.by_day(days, str)

    top = float(ticks[-1].value)
    assert 2 <= len(ticks) <= 5
    assert max(values) <= top
    assert [bar.height * top / 100 for bar in bars] == pytest.approx(values)
    assert bars[-1].is_labelled
