"""The greedy engine on one threshold test, where sorting the weights answers most questions.

prime_implicants  the greedy search for prime implicants: start here
threshold         the sorted test that it works on
solver            the same as a Solver
tree              the search tree, whose leaves bound the count of passing inputs
bit_batches       the greedy search in numpy, for 0/1 inputs
gain_batches      the same for many rows of any additive model
knapsack          the cheapest change, as a multiple-choice knapsack
counting          exact counts and certified bounds, for tests too large for the tree
"""
