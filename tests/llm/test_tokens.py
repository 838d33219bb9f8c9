from repocrew.llm.tokens import estimate_tokens


def test_other_scripts_count_for_more():
    assert estimate_tokens("日" * 1000) > 2 * estimate_tokens("a" * 1000)
