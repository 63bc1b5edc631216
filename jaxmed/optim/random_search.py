"""Uniform random search: the baseline that any other optimizer must beat."""

from jaxtyping import PRNGKeyArray

from jaxmed.optim.base import Params, Points, State, Swarm


class RandomSearch(Swarm):
    """Each generation is a fresh uniform sample of the box."""

    least_population = 1

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        return state.corner + self.per_coordinate(key, 1)[0] * state.sides, state
