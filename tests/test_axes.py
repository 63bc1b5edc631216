import importlib.util
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jaxtyping import TypeCheckError, install_import_hook

from jaxmed.ensemble import add_biases


@pytest.mark.parametrize("wrap", [lambda function: function, jax.jit])
def test_axes_of_one_name_must_have_one_size(wrap):
    with pytest.raises(TypeCheckError, match="biases"):
        wrap(add_biases)(jnp.ones((4, 3)), jnp.ones(1))  # It would broadcast without a word.


def test_a_wrong_result_is_caught_and_only_what_is_unchecked_leaves_bytecode(tmp_path, monkeypatch):
    (tmp_path / "plain_toy.py").write_text("")
    (tmp_path / "checked_toy.py").write_text(
        "import plain_toy\n"
        "from jaxtyping import Array, Float\n"
        "def turn(x: Float[Array, 'row column']) -> Float[Array, 'row column']:\n"
        "    return x.T\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    with install_import_hook("checked_toy", None):
        toy = importlib.import_module("checked_toy")
    with pytest.raises(TypeCheckError, match="return value"):
        toy.turn(jnp.ones((2, 3)))
    ordinary = importlib.util.cache_from_source(tmp_path / "plain_toy.py")
    assert [*tmp_path.rglob("*.pyc")] == [Path(ordinary)]
