import pytest

from jaxmed import JaxmedError
from jaxmed.optim import OPTIMIZERS, Swarm, check_optimizer


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_named_optimizer_conforms(name):
    assert check_optimizer(name) is None


class Careless(Swarm):
    def propose(self, key, state, params):
        return state.population * (state.fitness / state.fitness.mean())[:, None], state


class Idle(Swarm):
    def propose(self, key, state, params):
        return state.population, state


class Branching(Swarm):
    def propose(self, key, state, params):
        return state.population if state.best_fitness > 0 else -state.population, state


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (Careless, "on a constant cost: its points are not finite"),
        (Idle, "does not improve"),
        (Branching, "fails in float32"),
    ],
)
def test_the_conformance_check_names_a_fault(kind, fault):
    with pytest.raises(JaxmedError, match=fault):
        check_optimizer(kind)
