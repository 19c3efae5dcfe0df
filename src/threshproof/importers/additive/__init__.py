"""What the importers of fitted additive models share: scikit-learn, statsmodels and interpret.

Each says which columns its source computes. The scope is then found, the tables of scores read and
the import checked by running that source on chosen rows. A fitted scorecard lists its own bins, so
it needs only the probing.
"""
