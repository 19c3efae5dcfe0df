"""Certified bounds on the probability that a sum of independent terms stays within a limit."""
