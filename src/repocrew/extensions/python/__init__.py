"""The process in which a Python agent runs, and the packages that it may import."""
