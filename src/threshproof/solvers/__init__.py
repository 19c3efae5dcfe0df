"""The SAT, CP-SAT and SMT engines, which answer from the encoded constraints alone."""
