"""Minimise Rosenbrock's function, once and then from twenty seeds at a time."""

import jax
import jax.numpy as jnp

import jaxmed


def rosenbrock(x):
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def solve(key):
    return jaxmed.minimize(rosenbrock, [-5, -5], [5, 5], "gwo", generations=200, key=key)


result = solve(jax.random.key(0))
print("best:", result.best_solution, result.best_fitness)

results = jax.vmap(solve)(jax.random.split(jax.random.key(0), 20))
print("median over seeds:", jnp.median(results.best_fitness))
