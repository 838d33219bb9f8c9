from repocrew.agents.powers import PowerChange, power_changes


def test_each_power_gained_or_lost_is_a_row(parse):
    before = parse("tools: [read_file, diff]\ntriggers: [pull_request, paths: src]")
    after = parse(
        "tools: [read_file, Bash]\ntriggers: [pull_request]\ntrigger: everyone\napproval: none\n"
        "secrets: KEY\negress: a.example\nhooks: {Stop: [{command: ./run}]}"
    )
    assert power_changes([before], [after]) == [
        PowerChange("sample", "tools", ("run_command",), ("get_diff",)),
        PowerChange("sample", "triggers", (), ("paths:src",)),
        PowerChange("sample", "who may trigger", ("everyone",), ("default",)),
        PowerChange("sample", "approval", ("none",), ("commits",)),
        PowerChange("sample", "secrets", ("KEY",), ()),
        PowerChange("sample", "egress", ("a.example",), ()),
        PowerChange("sample", "programs", ("Stop hook: ./run",), ()),
    ]


def test_widening_a_server_or_a_review_is_a_gain(parse):
    def changes(before, after):
        return [(row.gained, row.lost) for row in power_changes([parse(before)], [parse(after)])]

    whole = "mcpServers: {db: {command: db}}"
    narrow = "mcpServers: {db: {command: db, tools: [query]}}"
    assert changes(narrow, whole) == [(("mcp__db",), ("mcp__db__query",))]
    assert changes(f"{whole}\ndisallowedTools: db/drop", whole) == [((), ("mcp__db__drop",))]
    assert changes("tools: review", "tools: submit_review") == [
        (("submit_review",), ("submit_review (comments only)",))
    ]


def test_another_spelling_changes_nothing(parse):
    assert power_changes([parse("tools: Bash")], [parse("tools: [execute]\nname: New")]) == []


def test_enabling_or_repairing_an_agent_is_like_adding_it(parse):
    working = [parse("tools: Bash")]
    added = power_changes([], working)
    assert added[0] == PowerChange("sample", "tools", ("run_command",), ())
    for flaw in ("enabled: false", "aproval: none"):
        assert power_changes([parse(f"tools: Bash\n{flaw}")], working) == added
