"""A model as data, its scope, and the bound on its rounding."""
