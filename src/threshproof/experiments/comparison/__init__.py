"""`compare`: counters or verifiers raced on the same questions, each run in its own process."""
