"""The solver side of the cross-check: second answers, from a model's stored numbers alone.

Nothing here evaluates the model with its own methods, uses its gates, or reduces a circuit.
"""
