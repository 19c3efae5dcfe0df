"""The files that threshproof reads and writes."""
