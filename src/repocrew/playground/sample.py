"""The little project in which the demo's story takes place."""

from importlib.resources import files

from repocrew.agents.writing import STARTERS

BILL = '''\
"""Splits a bill. Amounts are whole cents."""


def split(cents, people):
    """What each person pays."""
    return [cents // people] * people
'''
TESTS = """\
import unittest

from bill import split


class Split(unittest.TestCase):
    def test_even_shares(self):
        self.assertEqual(split(900, 3), [300, 300, 300])
"""
TIP = '''

def with_tip(cents, percent):
    """The bill plus a tip."""
    return cents + cents * percent
'''
CHANGELOG = "# Changes\n\n- Split a bill.\n"
WORKFLOW = """\
name: CI
on: pull_request
jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - name: The changelog has an entry
        run: git diff --name-only origin/main | grep -x CHANGELOG.md
"""
FAILED_LOG = """\
Run git diff --name-only origin/main | grep -x CHANGELOG.md
Error: The step "The changelog has an entry" completed with exit code 1.
"""


def project() -> dict[str, str]:
    """Its files, with the agents that `repocrew init` writes."""
    starters = files("repocrew.agents") / "starters"
    return {
        "README.md": "# bill\n\nSplits a bill. Test it with `python -m unittest`.\n",
        "CHANGELOG.md": CHANGELOG,
        "bill.py": BILL,
        "test_bill.py": TESTS,
        ".gitignore": "__pycache__/\n",
        ".github/workflows/ci.yml": WORKFLOW,
        **{
            f".github/agents/{handle}.md": (starters / f"{handle}.md").read_text("utf-8")
            for handle in STARTERS
        },
    }
