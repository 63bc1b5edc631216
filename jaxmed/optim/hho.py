"""Harris hawks optimization (Heidari et al. 2019).

With a falling from 2 to 0, each hawk draws the scalars E = a(2u − 1) and J = 2u. m is the mean of
the flock, and each row's two moves are equally likely:

    |E| ≥ 1        y − u·|y − 2u·x| for a random hawk y,    or  (x* − m) − u·(lower + u·L)
    ½ ≤ |E| < 1    (x* − x) − E·|J·x* − x|,                 or  dive to x* − E·|J·x* − x|
    |E| < ½        x* − E·|x* − x|,                         or  dive to x* − E·|J·x* − m|

A dive is kept only if it is better. If not, the hawk tries the same point plus a Lévy step, on the
same terms. That second dive takes the hawk's slot in the next generation.
"""

import jax.numpy as jnp
from flax import struct
from jax.scipy.special import gamma
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxmed.optim import base
from jaxmed.optim.base import Fitness, Parameter, Points, Scalar, Swarm
from jaxmed.optim.moves import Values, accept, elementwise, encircle, index, sin_squared


@struct.dataclass
class Params(base.Params):
    levy_exponent: Parameter = 1.5


@struct.dataclass
class State(base.State):
    diving: Bool[Array, " population"]  # On a first dive now.
    missed: Bool[Array, " population"]  # Owed a second dive, from ``tried``.
    tried: Points


class HHO(Swarm):
    """Harris hawks optimization."""

    defaults = Params()

    def prepare(self, key: PRNGKeyArray, state: base.State, params: Params) -> State:
        none = jnp.zeros(self.population_size, bool)
        return State(**vars(state), diving=none, missed=none, tried=state.population)

    def propose(self, key: PRNGKeyArray, state: State, params: Params) -> tuple[Points, State]:
        x, best, mean = state.population, state.best_solution, state.population.mean(axis=0)
        u_energy, u_jump, u_coin, u_other, u1, u2 = self.per_agent(key, 6)
        energy, jump = 2 * (1 - self.spent(state, params)) * (2 * u_energy - 1), 2 * u_jump
        exploring, soft, heads = jnp.abs(energy) >= 1, jnp.abs(energy) >= 0.5, u_coin < 0.5

        other = x[index(u_other[:, 0], len(x))]
        perch = jnp.where(
            heads,
            other - u1 * jnp.abs(other - 2 * u2 * x),
            best - mean - u1 * (state.corner + u2 * state.sides),
        )
        siege = jnp.where(soft, encircle(best, x, energy, jump) - x, encircle(best, x, energy, 1.0))
        dive = encircle(best, jnp.where(soft, x, mean), energy, jump)
        points = jnp.where(exploring, perch, jnp.where(heads, siege, dive))

        uniform = self.per_coordinate(key, 3).astype(jnp.float32)
        again = state.tried + _levy(*uniform, jnp.float32(params.levy_exponent))
        diving = ~(exploring | heads)[:, 0] & ~state.missed
        return jnp.where(state.missed[:, None], again, points), state.replace(diving=diving)

    def select(self, points: Points, fitness: Fitness, state: State, params: Params) -> State:
        better = fitness < state.fitness
        state = accept(better | ~(state.diving | state.missed), points, fitness, state)
        return state.replace(missed=state.diving & ~better, tried=points)


@elementwise
def _levy(u_size: Values, u_radius: Values, u_angle: Values, beta: Scalar) -> Values:
    """Return Mantegna's steps σ·m / |n|^(1/β), each shortened by a uniform factor.

    The normal numbers m and n are one Box–Muller pair.
    """
    sigma = gamma(1 + beta) * jnp.sin(jnp.pi * beta / 2)
    sigma /= gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
    radius_squared, share = -2 * jnp.log(u_radius), sin_squared(u_angle)
    m = jnp.sign(u_angle - 0.5) * jnp.sqrt(radius_squared * jnp.maximum(1 - share, 0))
    return u_size * m * jnp.exp(jnp.log(sigma**2 / (radius_squared * share)) / (2 * beta))
