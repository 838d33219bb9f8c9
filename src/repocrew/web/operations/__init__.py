"""What people can see and do, for the API and the dashboard alike. Nothing here knows HTTP.

Each operation takes a `Viewer`, checks that viewer's access itself, and raises a `Refusal`.
"""
