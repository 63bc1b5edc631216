"""Searches over typed spaces and over features, and comparisons of optimizers."""

from jaxmed.search.bbob import bbob_suite
from jaxmed.search.classic import classic_suite
from jaxmed.search.comparison import Curves, run_comparison
from jaxmed.search.features import Selection, select_features
from jaxmed.search.loop import Search, Trial, best_trial, run_search
from jaxmed.search.problem import Problem
from jaxmed.search.space import Choice, Integer, Log, Real, Space, decode
from jaxmed.search.tuning import Tuning, tune

__all__ = [
    "Choice",
    "Curves",
    "Integer",
    "Log",
    "Problem",
    "Real",
    "Search",
    "Selection",
    "Space",
    "Trial",
    "Tuning",
    "bbob_suite",
    "best_trial",
    "classic_suite",
    "decode",
    "run_comparison",
    "run_search",
    "select_features",
    "tune",
]
