"""A circuit as constraints, for the solver libraries and for files.

pseudo_boolean  the pseudo-Boolean encoding of a circuit: start here
constraints     the normal form of a pseudo-Boolean constraint
clauses         constraints as CNF, by adders, a decision diagram or a totalizer
diagram_size    a quick lower bound on the size of that diagram
smtlib          a circuit as SMT-LIB text
coefficients    the same problem with smaller weights
files           OPB, DIMACS and SMT-LIB files
terms           the encodings' own reading of a gate, kept apart from the search's
"""
