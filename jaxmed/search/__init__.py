"""Typed search spaces, and the search over them."""

from jaxmed.search.loop import Search, Trial, best_trial, run_search
from jaxmed.search.space import Choice, Integer, Log, Real, Space, decode

__all__ = [
    "Choice",
    "Integer",
    "Log",
    "Real",
    "Search",
    "Space",
    "Trial",
    "best_trial",
    "decode",
    "run_search",
]
