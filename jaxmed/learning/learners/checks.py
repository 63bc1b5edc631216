"""What can be said against a network and its hyperparameters before anything is loaded."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from jaxmed.errors import JaxmedError, check_whole, lookup
from jaxmed.introspection import parameters, takes_anything
from jaxmed.learning.member import Member
from jaxmed.models import NETWORKS
from jaxmed.search.space import extremes
from jaxmed.training import Candidate
from jaxmed.validation import convert

SHARES = ("dropout", "momentum", "tail")


def check_network(member: Member) -> None:
    """Check what gradient descent needs: a network, stages, and hyperparameters that suit them."""
    if member.network is None:
        raise JaxmedError(f"it needs a network: choose from {', '.join(NETWORKS)}")
    if not member.stages:
        raise JaxmedError("it needs at least one stage")
    network = lookup(NETWORKS, member.network, "network")
    if network.reconstructs:
        raise JaxmedError(f"{member.network} is no classifier")
    if member.network in ("vitnet", "fine-tuned") and not member.trunk:
        raise JaxmedError(f"{member.network} needs a trunk")
    defaults = defaults_of(Candidate, 0) | defaults_of(network.module, 2)
    if takes_anything(network.module):
        defaults = dict.fromkeys([*member.fixed, *member.space]) | defaults
    if member.autoencoder:
        own = defaults_of(Candidate, 0) | defaults_of(NETWORKS["unet"].module, 2)
        check_arguments(own, member.autoencoder.hyperparameters)
    for width in {*network.widths} - {*member.fixed, *member.space}:
        raise JaxmedError(f"{member.network} needs {width}, either fixed or in the space")
    settings = [{name: v} for name, one in member.space.items() for v in extremes(one)]
    for values in [member.fixed, *settings]:
        check_arguments(defaults, values)
        Candidate.of(values)
        for name in values.keys() & network.choices:
            lookup(dict.fromkeys(network.choices[name]), values[name], name)
        for name in values.keys() & network.widths:
            check_whole(name, values[name], 1, 1_000_000)


def defaults_of(function: Callable[..., Any], skipped: int) -> dict[str, Any]:
    """Return the default of each of a function's arguments, after the first so many."""
    taken = [*parameters(function).values()][skipped:]
    return {one.name: one.default for one in taken if one.name not in ("rngs", "network")}


def check_arguments(defaults: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """An argument must be of the kind that its default is."""
    for name, value in arguments.items():
        if (kind := type(lookup(defaults, name, "hyperparameter"))) in (int, float, str):
            convert(value, kind, name)
        if isinstance(value, Real) and not 0 <= float(value) < (1 if name in SHARES else math.inf):
            raise JaxmedError(
                f"{name} must be at least 0{' and below 1' * (name in SHARES)}, not {value}"
            )
