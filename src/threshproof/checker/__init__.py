"""The certificate checker: the standard library alone, exact arithmetic, no code from the engines.

Start at `claims`. `shapes` says what a file may hold. `features`, `conditions` and `model` turn a
saved model into threshold `gates`, and `widening` widens it for one claim. `proofs` verifies that
no input passes a gate, with `clauses` for what a solver learnt. `reasons`, `changes`, `properties`
and `counts` say what each kind of claim needs. README.md describes the format.
"""
