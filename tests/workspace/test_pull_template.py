import pytest

from repocrew.workspace.pull_template import filled_in, missing_sections

TEMPLATE = """Thanks!
<!-- Be brief. -->
## Issue
Fixes #123
## Description
## Testing
```
# the command
```
- [ ] I ran the tests"""
TESTING = TEMPLATE[TEMPLATE.index("## Testing") :]


@pytest.mark.parametrize(
    ("template", "summary", "body"),
    [
        (TEMPLATE, "Fixed.", f"Thanks!\n\n## Issue\n## Description\n\nFixed.\n\n{TESTING}"),
        (TEMPLATE, "# description\nFixed.", f"# description\nFixed.\n\n## Issue\n\n{TESTING}"),
        ("## Why\nSay why.", "## Why\nBecause.", "## Why\nBecause."),
        ("- [ ] I ran the tests", "Fixed.", "Fixed.\n\n- [ ] I ran the tests"),
    ],
)
def test_a_summary_is_put_into_the_template(template, summary, body):
    assert filled_in(template, summary) == body


def test_a_comment_in_a_code_block_is_no_section():
    assert missing_sections(TEMPLATE, "## Issue") == ["Description", "Testing"]
