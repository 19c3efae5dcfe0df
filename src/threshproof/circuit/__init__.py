"""A model lowered to threshold gates: compiling, simplifying, propagating and replaying."""
