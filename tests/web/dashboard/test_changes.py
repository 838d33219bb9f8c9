import json

import pytest

from repocrew.settings import Policy
from repocrew.web.dashboard import settings_form
from repocrew.web.dashboard.changes import EditConflict, FormChanges
from repocrew.web.dashboard.forms import COMMAS, Field, FilledForm, Group, fields_of
from repocrew.web.operations.errors import Invalid

GROUPS = [
    Group(
        "",
        "",
        [
            Field("name", "Name"),
            Field("text", "Text", "area"),
            Field("tags", "Tags", notation=COMMAS),
            Field("limit", "Limit", "number"),
            Field("rule.on", "Rule", "flag"),
        ],
    )
]
# No box can show these values exactly.
STORED = {"name": "two\nlines", "text": "a\r\nb", "tags": ["a, b"], "rule": {"on": True}, "x": 1}


def sent(**typed):
    shown = FilledForm.showing(GROUPS, STORED).texts
    return (
        shown | {name: [text] for name, text in typed.items()} | {"original": [json.dumps(shown)]}
    )


def test_only_what_was_changed_is_applied_to_what_is_stored_now():
    now = STORED | {"rule": {"on": False}, "x": 2}

    assert FormChanges(GROUPS, sent(), now).applied() == now
    assert FormChanges(GROUPS, sent(limit="5"), now).applied() == now | {"limit": "5"}
    assert "name" not in FormChanges(GROUPS, sent(name=" "), now).applied()


def test_a_conflict_is_shown_once_and_the_same_change_twice_is_none():
    now = STORED | {"name": "theirs", "limit": 3}
    changes = FormChanges(GROUPS, sent(name="mine"), now)
    with pytest.raises(EditConflict, match="changed to `theirs`") as conflict:
        changes.applied()

    form = changes.refused(conflict.value)
    again = form.texts | {"original": [json.dumps(form.original)]}
    assert FormChanges(GROUPS, again, now).applied() == now | {"name": "mine"}
    assert FormChanges(GROUPS, sent(name="theirs"), now).applied() == now


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("20,000", "20000"),
        (" 2 000 000 ", "2000000"),
        ("1,234.5", "1234.5"),
        ("0,500", "0,500"),
        ("1,5", "1,5"),
    ],
)
def test_only_thousands_separators_are_removed_from_a_number(typed, read):
    assert FormChanges(GROUPS, sent(limit=typed), STORED).values() == {"limit": read}


def test_a_point_between_thousands_is_not_taken_for_twenty():
    with pytest.raises(Invalid, match="20,000"):
        FormChanges(GROUPS, sent(limit="20.000"), STORED).values()


def test_every_setting_has_a_label_and_help():
    explained = {each.name for each in fields_of(settings_form.GROUPS) if each.hint}

    assert explained == Policy.model_fields.keys() - {"enabled"}
