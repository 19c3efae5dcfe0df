"""Certified bounds on the probability that a sum of independent terms stays within a limit.

tally      the counting problem
narrowing  the choice among the four methods below: start here
halves     meet in the middle
graph      dynamic programming over the merged search tree
grid       convolution on a grid
contour    numerical inversion of the moment generating function
joint      two sums at once, for the inputs on which two models disagree
"""
