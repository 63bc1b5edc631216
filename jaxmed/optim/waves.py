"""How water waves travel (Zheng 2015), for WWO and HybWWoA.

A wave has a wavelength λ and a height h. L is the box's side lengths.

    h > 0    propagate: try x + (2u − 1)·λ·L. Keep it and reset h if it is better; else lower h.
    h = 0    refract: move to N((x* + x)/2, |x* − x|/2), reset h, and scale λ by new cost / old.

Coordinates that leave the box are drawn again. Then λ shrinks by up to a factor of 1.0026, the more
the better the wave. The ratio of costs presumes that they are positive: for two negative costs we
invert it, and otherwise take 1. λ never exceeds 1.
"""

from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from jaxmed.optim import base
from jaxmed.optim.base import Fitness, Parameter, Points
from jaxmed.optim.moves import accept, normal, normalised


@struct.dataclass
class Params(base.Params):
    wavelength: Parameter = 0.5
    height: Parameter = 12
    shrink: Parameter = 1.0026


@struct.dataclass
class State(base.State):
    wavelengths: Float[Array, " population"]
    heights: Int[Array, " population"]


def launch(state: base.State, params: Params) -> State:
    count, dtype = len(state.population), state.population.dtype
    wavelengths = jnp.full(count, params.wavelength, dtype)
    return State(
        **vars(state), wavelengths=wavelengths, heights=jnp.full(count, params.height, int)
    )


def travel(uniform: Float[Array, "population dimension"], state: State) -> Points:
    x, best = state.population, state.best_solution
    propagated = x + (2 * uniform - 1) * state.wavelengths[:, None] * state.sides
    refracted = (best + x) / 2 + normal(uniform) * jnp.abs(best - x) / 2
    return jnp.where(state.heights[:, None] > 0, propagated, refracted)


def redraw_strays(uniform: Points, points: Points, state: State, params: Params) -> Points:
    outside = (points < params.lower) | (points > params.upper)
    return jnp.where(outside, state.corner + uniform * state.sides, points)


def settle(
    travelled: Bool[Array, "..."], points: Points, fitness: Fitness, state: Any, params: Params
) -> Any:
    """Update the waves that ``travelled`` to ``points``."""
    refracted = travelled & (state.heights <= 0)
    taken = refracted | (travelled & (fitness < state.fitness))
    ratio = jnp.where(fitness > 0, fitness / state.fitness, state.fitness / fitness)
    ratio = jnp.where(refracted & jnp.isfinite(ratio) & (ratio > 0), ratio, 1)
    state = accept(taken, points, fitness, state)
    shrink = jnp.exp(jnp.log(params.shrink) * (normalised(state.fitness) - 1))
    wavelengths = jnp.minimum(state.wavelengths * ratio * jnp.where(travelled, shrink, 1), 1)
    return state.replace(
        wavelengths=wavelengths.astype(state.wavelengths.dtype),
        heights=jnp.where(taken, params.height, state.heights - travelled).astype(int),
    )
