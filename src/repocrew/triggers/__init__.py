"""Events, and the rules for which agents they start. Nothing here does I/O."""
