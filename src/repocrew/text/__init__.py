"""Pure functions over text that people and models wrote."""
