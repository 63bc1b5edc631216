"""Searches over typed spaces and over features."""

from jaxmed.search.features import Selection, select_features
from jaxmed.search.loop import best_trial, run_search
from jaxmed.search.registry import STRATEGIES
from jaxmed.search.space import Choice, Integer, Log, Real, Space, decode
from jaxmed.search.strategy import Request, Search, Strategy, Trial
from jaxmed.search.tuning import Tuning, tune

__all__ = [
    "STRATEGIES",
    "Choice",
    "Integer",
    "Log",
    "Real",
    "Request",
    "Search",
    "Selection",
    "Space",
    "Strategy",
    "Trial",
    "Tuning",
    "best_trial",
    "decode",
    "run_search",
    "select_features",
    "tune",
]
