"""Comparisons of optimizers: the suites, the runner, and the statistics."""

from jaxmed.experiments.bbob import bbob_suite
from jaxmed.experiments.classic import classic_suite
from jaxmed.experiments.problem import Problem
from jaxmed.experiments.ranking import rank_optimizers

__all__ = ["Problem", "bbob_suite", "classic_suite", "rank_optimizers"]
