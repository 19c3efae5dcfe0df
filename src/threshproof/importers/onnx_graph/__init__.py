"""Step and sign networks, and linear classifiers, from ONNX.

The bound on rounding allows for these:

- A sum may be added in any order, with a later constant anywhere in it, and a later scale folded
  into its weights. Multiples of one power of two add exactly in float32, up to 2^24 of them.
- In a staircase, an addition is rounded as IEEE says. A product or quotient may be off by 4
  roundings, BatchNormalization by 12, Tanh by 32, and Sigmoid by 16 roundings of 1.
- On constants, Pow, Sqrt, Reciprocal, Tanh and ReduceMean may be off by a few roundings. A float16
  result may be rounded, or kept in float32.
- A float64 scalar beside a MatMul may be applied in float32, as onnxruntime 1.26 to 1.31 do.
- An integer kernel rounds a bias to a multiple of the input's scale times the weights'.
- Scores so close that Softmax, or several last Sigmoids, could make them equal are in doubt.

A unit's bound is its sum's own error, plus the gap between the point from which its step is surely
taken and the point below which it surely is not. If the sum is a whole number, only the whole
numbers in that band are in doubt.

In `x + (Sign(x) - x)` the error grows with x. If x is a first-layer sum that no Clip limits, the
bound covers ranges 16 times as large as the import's, and a row beyond those is refused.
LinearClassifier takes its class from the raw scores, as onnxruntime does.
"""
