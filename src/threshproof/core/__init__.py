"""Exact numbers, axes, errors, wording and limits. It knows nothing of models."""
