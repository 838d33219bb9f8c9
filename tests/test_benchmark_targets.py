import sys

import pytest

from benchmarks.targets import misses_of


@pytest.mark.parametrize(
    ("script", "misses"),
    [
        ("report('quick', True)", []),
        ("report('quick', False); report('small', True)", ["quick"]),
        ("report('quick', True); raise SystemExit(3)", ["it exited with 3"]),
    ],
)
def test_a_missed_target_or_a_failure_reaches_the_runner(script, misses, capsys):
    command = [sys.executable, "-c", f"from benchmarks.targets import report; {script}"]

    assert misses_of(command) == misses
    assert "quick" in capsys.readouterr().out
