"""The greedy engine on anything more than one threshold test, such as a network.

branch_and_bound  the complete search: start here
    residual, relaxation   the open gates at a node, and their linear programme
    local_search           witnesses near a node
    attack, gradient       the gradient search, before any branching
    smoothed               the circuit with chances for outputs, which gives the gradient
    table_bound, conflicts a bound on the margins that is tighter than intervals
    corners                every corner of a small box, in turn with the branching
    patterns               the same for the patterns of one narrow hidden layer
    importance             the order in which a reason's features are freed
flip_by_flip      the fewest flips in a deep network
several_tests     an "or" of threshold tests, as in a linear model of many classes
table_lookup      a truth table and its prime implicants, for few inputs
exhaustive        every input of a ball, with sum_tables and classifier
chances           bounds on each class's chance from those of the neurons, with tightening
splitting         bounds on a probability, box by box
diagram           a whole model's decision diagram
"""
