"""The cross-check: the solver side checks what the public functions answer with the search.

classes         a class's whole list of reasons, with `reasons`; both ends of its count and its
                probability, unless a feature is a float; and for a neuron, `relevance`
reasons         a list that is too long, or a row of a large model: the first few reasons each force
                the class and need all their features, and under one test none is shorter
rows            the fewest flips, the fewest active inputs, and a reason against one flip. A row
                that has a class only by its own smaller rounding has just that class checked
neighbourhoods  verdicts on both sides of the fewest flips and of the least epsilon
recourse        by count, and for a small model with no hidden layer by distance
counts          probabilities when a few features of the first row vary, by SMT alone
verdicts        a property; and `diff` of a small model against copies with other weights
reference       the solver side. SAT and SMT share its gates and its listing of reasons, and each
                has its own encoding

Besides what docs/soundness.md lists, the two sides share each feature's codes, and the arithmetic
that finds neighbouring floats.
"""
