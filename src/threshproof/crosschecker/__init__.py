"""The cross-check: the solver side checks what the public functions answer with the search."""
