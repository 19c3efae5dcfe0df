"""The prime implicants of one threshold test, as the solutions of one formula.

formula          the formula: start here
cubes            the listing, one cube at a time
sat, cpsat, smt  the formula as each library is given it
blocked          the same for any other engine
"""
