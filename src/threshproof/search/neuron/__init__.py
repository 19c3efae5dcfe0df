"""One threshold test: the largest-weight-first tree, reasons and counting."""
