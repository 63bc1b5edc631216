"""Comparisons of optimizers: the suites, the runner, and the statistics."""
