"""Many tests: bounds, local search, branching and enumeration."""
