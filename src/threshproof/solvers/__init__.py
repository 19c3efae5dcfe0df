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

The libraries have traps, and these are our guards:

- python-sat's clausal encodings overflow at 2^63. Ours are built in Python's integers.
- CP-SAT's integers have 64 bits, so a wide sum is split into digits with carries.
- CP-SAT's presolve and linear relaxation use floats, so both are off.
- Z3's pseudo-Boolean operators stop at 32 bits, so sums are plain arithmetic, passed as text.
- A time-out can look like "unsatisfiable". A limit raises, and only a refutation returns None.
- A solver's own Ctrl-C handler can lose the signal. It is off, and `waiting` interrupts the call.
- SAT and CP-SAT have no real numbers. They use the ends of ranges where those decide, and otherwise
  stop.
"""
