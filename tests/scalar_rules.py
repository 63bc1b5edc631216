"""Each algorithm again, an agent and a coordinate at a time, with state of its own.

A rule is a generator. It is sent the draws, yields its points, and is sent them back scored.
``seen`` collects the branches that it took, so that a test can tell that all were checked.
"""

import cmath
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import norm


@dataclass
class World:
    """The population ``x`` with costs ``f``, the best point so far, and t / T."""

    x: np.ndarray
    f: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    best: np.ndarray = None
    best_f: float = math.inf
    spent: float = 0.0
    per_agent: np.ndarray = None
    per_coordinate: np.ndarray = None
    seen: set = field(default_factory=set)

    def each(self, rule):
        count, dimensions = self.x.shape
        return np.array([[rule(i, j) for j in range(dimensions)] for i in range(count)])

    def side(self, j):
        return self.upper[j] - self.lower[j]

    def take(self, i, points, costs):
        self.x[i], self.f[i] = points[i], costs[i]

    def standing(self, i):
        return (self.f[i] - min(self.f)) / (max(self.f) - min(self.f))


def spiral(prey, x, turn):
    return prey + abs(prey - x) * math.exp(turn) * math.cos(2 * math.pi * turn)


def whale(w, i, j):
    p, u1, u2, u3, u4 = w.per_agent[:5, i]
    a = 2 * (1 - w.spent) * (2 * u1 - 1)
    move = "spiral" if p >= 0.5 else "encircle" if abs(a) < 1 else "explore"
    w.seen.add(move)
    if move == "spiral":
        return spiral(w.best[j], w.x[i, j], 2 * u3 - 1)
    prey = w.best[j] if move == "encircle" else w.x[int(u4 * len(w.x)), j]
    return prey - a * abs(2 * u2 * prey - w.x[i, j])


def woa(w):
    while True:
        yield
        w.x, w.f = yield w.each(lambda i, j: whale(w, i, j))


def fittest(archive, points, costs, count):
    return sorted([*archive, *zip(costs, points.copy(), strict=True)], key=lambda e: e[0])[:count]


def pack(w, leaders, s):
    a = 2 * (1 - w.spent)

    def wolf(i, j):
        return np.mean(
            [
                y[j] - (2 * a * s[k, i, j] - a) * abs(2 * s[3 + k, i, j] * y[j] - w.x[i, j])
                for k, (_, y) in enumerate(leaders)
            ]
        )

    return w.each(wolf)


def gwo(w):
    leaders = []
    while True:
        leaders = fittest(leaders, w.x, w.f, 3)
        yield
        w.x, w.f = yield pack(w, leaders, w.per_coordinate)


def mgwo(w):
    leaders, count = fittest([], w.x, w.f, 3), len(w.x)
    z = w.streams  # The map doubles any rounding error, so the start must match to the bit.
    while True:
        yield
        z = 4 * z * (1 - z)
        z = np.where(z == 0, w.fresh_streams, z)
        w.x, w.f = yield pack(w, leaders, 0.5 + (1 - w.spent) * (z.astype(float) - 0.5))
        leaders = fittest(leaders, w.x, w.f, 3)
        yield
        mutants = []
        for u1, u2 in w.per_agent[:2].T:
            r1 = int(u1 * count)
            r2 = [*range(r1 + 1, count), *range(r1)][int(u2 * (count - 1))]
            mutants.append(leaders[0][1] + 0.8 * (w.x[r1] - w.x[r2]))
        points, costs = yield np.array(mutants)
        leaders = fittest(leaders, points, costs, 3)
        for i in range(count):
            w.seen.add("mutant" if costs[i] < w.f[i] else "wolf")
            if costs[i] < w.f[i]:
                w.take(i, points, costs)


class Waves:
    def __init__(self, w, height):
        self.w, self.full = w, height
        self.length, self.height = [0.5] * len(w.x), [height] * len(w.x)

    def travel(self, i, j):
        w = self.w
        u, x = w.per_coordinate[0, i, j], w.x[i, j]
        w.seen.add("propagate" if self.height[i] else "refract")
        if self.height[i]:
            return self.inside(i, j, x + (2 * u - 1) * self.length[i] * w.side(j))
        return self.inside(i, j, (w.best[j] + x) / 2 + norm.ppf(u) * abs(w.best[j] - x) / 2)

    def inside(self, i, j, value):
        w = self.w
        if w.lower[j] <= value <= w.upper[j]:
            return value
        w.seen.add("redraw")
        return w.lower[j] + w.per_coordinate[1, i, j] * w.side(j)

    def settle(self, travellers, points, costs):
        w = self.w
        for i in travellers:
            if not self.height[i] and costs[i] * w.f[i] > 0:
                self.length[i] *= costs[i] / w.f[i] if costs[i] > 0 else w.f[i] / costs[i]
            if not self.height[i] or costs[i] < w.f[i]:
                w.take(i, points, costs)
                self.height[i] = self.full
            else:
                self.height[i] -= 1
        for i in travellers:
            self.length[i] = min(self.length[i] * 1.0026 ** -(1 - w.standing(i)), 1)


def wwo(w, height):
    waves, breaker, (count, dimensions) = Waves(w, height), None, w.x.shape
    while True:
        yield
        record, points, slots = w.best_f, w.each(waves.travel), []
        if breaker is not None:
            k = 1 + int(w.per_agent[2, 0] * min(12, dimensions // 2, count // 2))
            slots = [(n - int(w.per_agent[3, 0] * count)) % count for n in range(k)]
        for n, i in enumerate(slots):
            stretch = range(n * dimensions // k, (n + 1) * dimensions // k)
            j = stretch[int(w.per_agent[0, i] * len(stretch))]
            step = norm.ppf(w.per_agent[1, i]) * (0.25 - 0.249 * w.spent) * w.side(j)
            points[i] = w.best
            points[i, j] = waves.inside(i, j, w.best[j] + step)
        points, costs = yield points
        top = int(np.argmin(costs))
        propagated = top not in slots and waves.height[top]
        waves.settle([i for i in range(count) if i not in slots], points, costs)
        if costs[top] < record and top in slots:
            w.seen.add("break")
            w.x[breaker], w.f[breaker] = points[top], costs[top]
        breaker = top if costs[top] < record and propagated else None


def hybwwoa(w, height):
    waves = Waves(w, height)
    while True:
        yield
        waves.settle(range(len(w.x)), *(yield w.each(waves.travel)))
        yield
        yield w.each(lambda i, j: whale(w, i, j))


def mfo(w):
    flames, count = [], len(w.x)

    def moth(i, j):
        n = round(count - w.spent * (count - 1))
        turn = 1 + (-1 - w.spent - 1) * w.per_coordinate[0, i, j]
        return spiral(flames[min(i + 1, n) - 1][1][j], w.x[i, j], turn)

    while True:
        flames = fittest(flames, w.x, w.f, count)
        yield
        w.x, w.f = yield w.each(moth)


def mvo(w):
    def universe(i, j):
        order = sorted(range(len(w.x)), key=lambda n: w.f[n])
        u1, u2, u3, u4, u5 = w.per_coordinate[:5, i, j]
        if i != order[0] and u3 < 0.2 + 0.8 * w.spent:
            w.seen.add("wormhole")
            step = (1 - w.spent ** (1 / 6)) * (w.lower[j] + u5 * w.side(j))
            return w.best[j] + step if u4 < 0.5 else w.best[j] - step
        if i != order[0] and u1 < w.standing(i):
            w.seen.add("copy")
            # The chance of passing over the first r ranks is (1 − r/N)².
            passed = sum(u2 <= (1 - r / len(order)) ** 2 for r in range(1, len(order)))
            return w.x[order[passed], j]
        return w.x[i, j]

    while True:
        yield
        w.x, w.f = yield w.each(universe)


def hho(w):
    sigma = (math.gamma(2.5) * math.sin(0.75 * math.pi) / (math.gamma(1.25) * 1.5 * 2**0.25)) ** (
        2 / 3
    )
    missed, moves = {}, {}

    def hawk(i, j):
        u_energy, u_jump, coin, u_other, u1, u2 = w.per_agent[:6, i]
        e, jump = 2 * (1 - w.spent) * (2 * u_energy - 1), 2 * u_jump
        x, best, mean, y = w.x[i, j], w.best[j], w.x[:, j].mean(), w.x[int(u_other * len(w.x)), j]
        if i in missed:
            size, u_radius, u_angle = w.per_coordinate[:3, i, j]
            pair = cmath.rect(math.sqrt(-2 * math.log(u_radius)), math.pi * u_angle)
            levy = size * sigma * -pair.real / abs(pair.imag) ** (2 / 3)
            moves[i], value = "second dive", missed[i][j] + levy
        elif abs(e) >= 1 and coin < 0.5:
            moves[i], value = "follow", y - u1 * abs(y - 2 * u2 * x)
        elif abs(e) >= 1:
            moves[i], value = "perch", best - mean - u1 * (w.lower[j] + u2 * w.side(j))
        elif coin < 0.5 and abs(e) >= 0.5:
            moves[i], value = "soft siege", best - x - e * abs(jump * best - x)
        elif coin < 0.5:
            moves[i], value = "hard siege", best - e * abs(best - x)
        else:
            moves[i], value = "dive", best - e * abs(jump * best - (x if abs(e) >= 0.5 else mean))
        return value

    while True:
        yield
        points, costs = yield w.each(hawk)
        w.seen.update(moves.values())
        missed.clear()
        for i, move in moves.items():
            if "dive" not in move or costs[i] < w.f[i]:
                w.take(i, points, costs)
            elif move == "dive":
                missed[i] = points[i]


def random(w):
    while True:
        yield
        yield w.each(lambda i, j: w.lower[j] + w.per_coordinate[0, i, j] * w.side(j))
