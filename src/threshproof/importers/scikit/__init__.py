"""Fitted scikit-learn estimators as models."""
