"""The language of conditions, rules and properties."""
