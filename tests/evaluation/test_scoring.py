from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repocrew.evaluation import EvaluationError
from repocrew.evaluation.cases import ScoredFinding
from repocrew.evaluation.comparison import compare
from repocrew.evaluation.matching import nearby_pairs, one_to_one
from repocrew.evaluation.report import comparison_lines
from repocrew.evaluation.results import CaseResult, MatchedPair, summarize
from repocrew.evaluation.scores import Counts, intervals, p_value


def at(line, start_line=None, path="a.py"):
    return ScoredFinding(path=path, line=line, start_line=start_line, body="")


@pytest.mark.parametrize(
    ("posted", "matches"),
    [
        (at(6), False),
        (at(7), True),
        (at(23), True),
        (at(24), False),
        (at(30, 23), True),
        (at(15, path="b.py"), False),
        (at(15, path="./a.py"), True),
    ],
)
def test_a_finding_matches_within_three_lines_of_the_range(posted, matches):
    assert bool(nearby_pairs([at(20, 10)], [posted])) is matches


def test_a_finding_without_a_line_matches_nothing():
    assert nearby_pairs([at(1)], [at(0)]) == []


def test_the_closest_pair_gives_way_if_that_makes_another_match():
    assert one_to_one(nearby_pairs([at(10), at(13)], [at(10), at(7)])) == [(0, 1), (1, 0)]


def test_of_two_doubles_the_closer_one_matches():
    assert one_to_one(nearby_pairs([at(10)], [at(12), at(10)])) == [(0, 1)]


@given(st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4))))
def test_the_matching_is_one_to_one_and_as_large_as_possible(pairs):
    matched = one_to_one(sorted(pairs))

    assert set(matched) <= pairs
    assert len({i for i, _ in matched}) == len({j for _, j in matched}) == len(matched)
    assert len(matched) == max(len(pairs & set(enumerate(p))) for p in permutations(range(5)))


def test_one_case_gets_wilsons_interval():
    found = intervals([Counts(matched=8, missed=0, extra=2)])

    assert found["precision"] == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert found["recall"] == pytest.approx((0.6756, 1), abs=1e-4)
    assert found["f1"] == pytest.approx((0.6579, 0.9708), abs=1e-4)


def test_findings_that_succeed_or_fail_by_the_case_widen_the_interval():
    assert intervals([Counts(50, 0, 0), Counts(0, 50, 0)])["recall"] == (0, 1)


def test_nothing_is_known_without_a_case():
    assert set(intervals([]).values()) == {(0, 1)}


@pytest.mark.parametrize(("wins", "losses", "p"), [(0, 0, 1), (5, 0, 2 / 32), (7, 1, 18 / 256)])
def test_the_p_value_of_single_findings_is_the_sign_tests(wins, losses, p):
    hit, miss = Counts(1, 0, 0), Counts(0, 1, 0)

    assert p_value([(miss, hit)] * wins + [(hit, miss)] * losses + [(hit, hit)]) == p


def test_a_sampled_p_value_is_close_to_the_exact_one():
    hit, miss = Counts(1, 0, 0), Counts(0, 1, 0)

    assert p_value([(miss, hit)] * 11 + [(hit, miss)] * 3) == pytest.approx(940 / 2**14, abs=0.01)


def saved(file, outcomes, matched_by="place"):
    """Each letter is a case: a hit, a miss or a failure."""
    kinds = {
        "h": {"status": "scored", "matched": [MatchedPair(expected=at(1), posted=at(1))]},
        "m": {"status": "scored", "missed": [at(1)]},
        "f": {"status": "failed"},
    }
    cases = [
        CaseResult(number=n, id=str(n), repo=".", head="h", **kinds[letter])
        for n, letter in enumerate(outcomes)
    ]
    file.write_text(summarize(cases, "reviewer", "m", matched_by, []).model_dump_json())
    return file


def test_results_are_compared_on_the_cases_that_both_scored(tmp_path):
    old = saved(tmp_path / "old.json", "mmmmmmh")
    clear = compare(old, saved(tmp_path / "new.json", "hhhhhhf"))
    unclear = compare(saved(tmp_path / "near.json", "hmmmmmh"), old)

    assert (clear.shared_cases, clear.left_out, clear.p_value) == (6, 1, 2 / 64)
    assert "new.json is better, by 1.000" in "\n".join(comparison_lines(clear))
    assert clear.significant
    assert (unclear.better, unclear.significant) == (str(tmp_path / "near.json"), False)
    assert "could be noise" in "\n".join(comparison_lines(unclear))
    assert compare(old, old).better is None


def test_results_that_measure_different_things_are_not_compared(tmp_path):
    plain = saved(tmp_path / "plain.json", "hf")

    with pytest.raises(EvaluationError, match="--judge"):
        compare(plain, saved(tmp_path / "judged.json", "h", "place and meaning"))
    with pytest.raises(EvaluationError, match="no case in common"):
        compare(plain, saved(tmp_path / "other.json", "fh"))
