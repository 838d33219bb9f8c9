"""The App against the simulator, for `demo` and `try`."""
