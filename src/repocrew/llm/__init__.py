"""Calls to language models, over the three protocols that endpoints speak."""
