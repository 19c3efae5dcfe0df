"""What every engine is, and the algorithms that need nothing but a way to find a point.

solver        the Solver base class: start here to write an engine
sides         a solver for each side of rounding, and the comparison of their answers
deletion      one minimal reason, by deletion
hitting_sets  all minimal reasons, by hitting-set duality
bisection     the fewest flips, and the furthest that a number can move
splitting     bounds on a probability, by splitting boxes
shares        bounds on all the classes at once
candidates    the values that are tried in the reasons of a whole class
listing       a list of minimal sets, and what is proved of it
"""
