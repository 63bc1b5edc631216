import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scalar_rules
from evosax import algorithms as evosax

import jaxmed
from jaxmed.optim import MGWO, OPTIMIZERS, Swarm

KEY = jax.random.key(0)
WAVES = {"propagate", "refract", "redraw"}
BRANCHES = {
    "woa": {"spiral", "encircle", "explore"},
    "gwo": set(),
    "mgwo": {"mutant", "wolf"},
    "wwo": WAVES | {"break"},
    "hybwwoa": WAVES | {"spiral", "encircle", "explore"},
    "mfo": set(),
    "mvo": {"wormhole", "copy"},
    "hho": {"follow", "perch", "soft siege", "hard siege", "dive", "second dive"},
    "random": set(),
}


@pytest.mark.parametrize("name", [n for n, kind in OPTIMIZERS.items() if issubclass(kind, Swarm)])
def test_each_generation_matches_the_scalar_rule(name):
    """A plain evosax loop in float64, on costs of both signs, beside a loop of scalars."""

    def cost(points):
        return ((points - 1.5) ** 2).sum(axis=1) - 25

    count, generations = 10, 41
    lower, upper = np.array([-5.0, -4, -3, 0, -6, -5]), np.array([5.0, 6, 7, 4, 3, 5])
    points = np.random.default_rng(0).uniform(lower, upper, (count, len(lower)))
    own = {"height": 3} if name in ("wwo", "hybwwoa") else {}
    with jax.enable_x64(True):
        algorithm = OPTIMIZERS[name](population_size=count, solution=jnp.asarray(lower))
        params = algorithm.default_params.replace(
            lower=lower, upper=upper, generations=generations, **own
        )
        state = algorithm.init(KEY, points, cost(points), params)
        world = scalar_rules.World(points.copy(), cost(points), lower, upper)
        world.streams = np.asarray(getattr(state, "streams", None))
        rule = getattr(scalar_rules, name)(world, **own)
        next(rule)
        draw = jax.jit(lambda key: (algorithm.per_agent(key, 6), algorithm.per_coordinate(key, 6)))
        for generation, key in enumerate(jax.random.split(KEY, generations - 1), start=1):
            if cost(points).min() < world.best_f:
                world.best, world.best_f = points[cost(points).argmin()].copy(), cost(points).min()
            world.spent = generation / generations
            per_agent, world.per_coordinate = jax.device_get(draw(key))
            world.per_agent = per_agent[..., 0]
            asked, state = algorithm.ask(key, state, params)
            world.fresh_streams = np.asarray(getattr(state, "streams", None))
            np.testing.assert_allclose(asked, next(rule).clip(lower, upper), rtol=1e-5, atol=3e-5)
            points = np.array(asked)
            state, _ = algorithm.tell(key, asked, cost(points), state, params)
            rule.send((points.copy(), cost(points)))
    assert world.seen == BRANCHES[name]


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("woa", "growth"),
        ("gwo", "reach"),
        ("mgwo", "differential_weight"),
        ("wwo", "wavelength"),
        ("hybwwoa", "shrink"),
        ("mfo", "growth"),
        ("mvo", "accuracy"),
        ("hho", "levy_exponent"),
    ],
)
def test_an_optimizer_vmaps_over_its_own_parameters(name, parameter):
    def solve(value):
        options = {"key": KEY, "params": {parameter: value}}
        return jaxmed.minimize(
            lambda x: jnp.sum((x - 1) ** 2), [-5] * 4, 5, name, 10, 30, **options
        )

    solutions = jax.vmap(solve)(jnp.array([0.4, 1.2, 0.4])).best_solution
    np.testing.assert_array_equal(solutions[0], solutions[2])
    assert not np.array_equal(solutions[0], solutions[1])


@pytest.mark.parametrize("kind", [evosax.Sep_CMA_ES, "SimpleGA", "Open_ES", evosax.RandomSearch])
def test_other_evosax_algorithms_search_inside_the_box(kind):
    def f(x):
        seen.append(x)
        return np.nan if x[1] < 1010 else np.sum((x - [-1, 1050]) ** 2 / [1, 1e4])

    seen = []
    result = jaxmed.minimize(f, [0, 1000], [1, 1100], kind, 10, 30, key=KEY, jit=False)
    assert len(seen) == 300
    assert ((np.array(seen) >= [0, 1000]) & (np.array(seen) <= [1, 1100])).all()
    assert result.best_fitness == pytest.approx(np.nanmin([f(x) for x in seen[:]]))
    assert result.best_fitness < 1.15


def test_a_logistic_stream_that_sticks_is_drawn_again():
    mgwo, points = MGWO(3, jnp.zeros(1)), jnp.arange(3.0)[:, None]
    state = mgwo.init(KEY, points, points[:, 0], mgwo.default_params)
    stuck = jnp.broadcast_to(jnp.array([0, 0.75, 1])[:, None], (6, 3, 1))
    _, state = mgwo.ask(KEY, state.replace(streams=stuck), mgwo.default_params)
    assert len(np.setdiff1d(state.streams, [0, 0.75, 1])) == 18
