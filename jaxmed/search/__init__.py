"""Searches over typed spaces and over features."""

from jaxmed.search.features import Selection, select_features
from jaxmed.search.loop import Search, Trial, best_trial, run_search
from jaxmed.search.space import Choice, Integer, Log, Real, Space, decode
from jaxmed.search.tuning import Tuning, tune

__all__ = [
    "Choice",
    "Integer",
    "Log",
    "Real",
    "Search",
    "Selection",
    "Space",
    "Trial",
    "Tuning",
    "best_trial",
    "decode",
    "run_search",
    "select_features",
    "tune",
]
