"""Certified bounds on the probability that a sum of independent terms stays within a limit.

tally      the counting problem
narrowing  the choice among the four methods below: start here
halves     meet in the middle
graph      dynamic programming over the merged search tree
grid       convolution on a grid
contour    numerical inversion of the moment generating function

each_item  for a neuron with small whole weights: the exact probability with each input fixed

And on the probability of an event that depends on two or three such sums.

event      the event, from gates or a circuit
joint      the choice among the two methods below: start here
terms      what each feature adds to the sums
sum_table  a table of the sums' values, exact for small whole weights
clouds     rectangles in the plane of two sums, which meet in the middle

`graph` and `halves` have no error: sums that are close in 62 bits are redone in full. `grid` and a
rounded `sum_table` allow 2^-52 for each operation in floats, and `clouds` allows 2^-50.
"""
