"""Fitted scikit-learn estimators as models.

A sum of n terms is allowed n·u / (1 - n·u) times the sum of their magnitudes, where u is the unit
roundoff. These parts need more:

- PCA and TruncatedSVD are multiplied into the weights. The bound takes each term at the size it
  would have if no signs cancelled, PCA's mean included, and covers that multiplication too.
  Whitening a component with almost no variance makes it large.
- A sigmoid or temperature calibrator's cut-off is solved for the score. Sixteen roundings of the
  probability, over the calibrator's slope, join the bound.
- An isotonic calibrator is run at each knot and the floats beside it, and then bisected. If a ramp
  overshoots a flat stretch at the cut-off by a rounding, all of that stretch is in doubt.
- A whole number in `transformer_weights` wraps at 2^63, so a range that would reach that is
  refused. The bound is the one for float32.

One feature can raise one component and lower another, so a pipeline with components is not assumed
to round monotonically. Nor is a cut-off on a probability, unless it is an isotonic calibrator's.
"""
