"""The SAT, CP-SAT and SMT engines, which answer from the encoded constraints alone.

engines          an engine by its name: start here
sat, cpsat, smt  MiniCard, OR-Tools and Z3
enumerator       a library as the engine of one threshold test
listing          its prime implicants, as the solutions of one formula
blocking         solvers that can rule out a box for good
encoded          what SAT and CP-SAT share
presolve         what SAT tries before it makes any clause
folded           a network without the units that its region decides
program          `External`: the user's own solver, run on a file
external         the engine that asks it
waiting          a long call that can be interrupted
"""
