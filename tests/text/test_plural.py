import pytest

from repocrew.text.plural import plural


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (0, "0 minutes"),
        (1, "1 minute"),
        (1.0, "1 minute"),
        (0.5, "0.5 minutes"),
        (1_200_000, "1,200,000 minutes"),
    ],
)
def test_only_one_is_singular(count, expected):
    assert plural(count, "minute") == expected


def test_an_irregular_plural_is_given():
    assert [plural(count, "pass", "passes") for count in (1, 2)] == ["1 pass", "2 passes"]
