"""Reviews of pull requests: the diff, the findings, and what was said before."""
