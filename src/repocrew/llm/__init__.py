"""Calls to language models, over the three protocols that endpoints speak.

`models` picks the model and its fallbacks. `model_call` retries one request and adapts it to the
model's `quirks`. A module of `protocols` builds the body, `transport` sends it, and `answer` turns
the response into what sessions store.
"""
