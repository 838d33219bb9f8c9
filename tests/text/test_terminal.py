from repocrew.text.terminal import for_terminal, printable


def test_control_and_invisible_characters_become_escapes():
    unruly = "é\u3000\x1b[2J\rx\x9b\u202e\U000e0041\ud800"
    shown = "é\u3000" + r"\x1b[2J\rx\x9b\u202e\U000e0041\ud800"
    assert printable(unruly) == for_terminal(unruly) == shown


def test_only_a_text_of_several_lines_keeps_its_layout():
    assert for_terminal("a\tb\r\nc\n") == "a\tb\nc\n"
    assert printable("a\tb\nc") == r"a\tb\nc"
