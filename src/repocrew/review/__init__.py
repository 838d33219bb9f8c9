"""Reviews of pull requests.

Before the model reads, `material` gathers what it is shown, and `planning` splits that into passes.
Afterwards `vetting` checks the findings, and `submission` posts them. `history` knows the earlier
reviews, and `feedback` reads the replies to them, which become `lessons` and `outcomes`.
"""
