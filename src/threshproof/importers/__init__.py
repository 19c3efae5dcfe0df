"""Other libraries' models, brought in with a bound on their rounding."""
