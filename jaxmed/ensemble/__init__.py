"""Pure functions that combine the members of an ensemble."""

from jaxmed.ensemble.voting import soft_vote

__all__ = ["soft_vote"]
