"""Tune your own Flax module. A linen module works in the same way."""

import jax
from flax import nnx
from sklearn.datasets import load_digits

import jaxmed
from jaxmed.search import Choice, Log, Real


class MLP(nnx.Module):
    def __init__(self, width, rate, rngs):
        self.hidden, self.output = (
            nnx.Linear(64, width, rngs=rngs),
            nnx.Linear(width, 10, rngs=rngs),
        )
        self.rate = rate

    def __call__(self, x):
        return self.output(jaxmed.models.dropout(nnx.relu(self.hidden(x / 16)), self.rate))


x, y = load_digits(return_X_y=True)
space = {"width": Choice(32, 128), "rate": Real(0, 0.5), "learning_rate": Log(1e-4, 1e-1)}
training, validation = (x[:1200], y[:1200]), (x[1200:1500], y[1200:1500])
tuning = jaxmed.tune(MLP, space, training, validation, static=["width"], key=jax.random.key(0))
print(tuning.best, "test accuracy:", (tuning.model(x[1500:]).argmax(axis=1) == y[1500:]).mean())
