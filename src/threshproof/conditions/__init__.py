"""The syntax of conditions and rules."""
