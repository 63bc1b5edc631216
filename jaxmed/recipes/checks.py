"""What can be said against a recipe before anything is loaded."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from jaxmed.data.transforms.preprocessing import STEPS
from jaxmed.errors import JaxmedError, check_whole, lookup
from jaxmed.introspection import parameters, takes_anything
from jaxmed.learning.member import Member
from jaxmed.models import NETWORKS, TRUNKS
from jaxmed.recipes.schema import check_ranges, convert
from jaxmed.search.space import extremes
from jaxmed.training import Candidate

SHARES = ("dropout", "momentum", "tail")


def check_members(members: Sequence[Member]) -> None:
    """Refuse a recipe that cannot be fitted, naming the member and the cause."""
    if all(member.baseline for member in members):
        raise JaxmedError("a recipe needs at least one member that is not a baseline")
    if len({member.name for member in members}) < len(members):
        raise JaxmedError("two members of the recipe have the same name")
    for member in members:
        try:
            _check(member)
            if member.learner is None:
                check_gradient_descent(member)
        except JaxmedError as error:
            raise JaxmedError(f"{member.name}: {error}") from error


def _check(member: Member) -> None:
    if member.name in ("", "ensemble") or "/" in member.name:
        raise JaxmedError("a member's name cannot be blank or 'ensemble', or hold a slash")
    check_ranges(member)
    if member.trunk:
        least = lookup(TRUNKS, member.trunk, "trunk").least_size
        if member.image_size < least:
            raise JaxmedError(f"{member.trunk} needs an image size of at least {least}")
    if member.reading:
        lookup(
            dict.fromkeys(["levels", "patches"] if member.trunk else []), member.reading, "reading"
        )
    member.search.check()
    for step, arguments in member.preprocessing.items():
        _check_arguments(_defaults(lookup(STEPS, step, "preprocessing step"), 1), arguments)


def check_gradient_descent(member: Member) -> None:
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
    defaults = _defaults(Candidate, 0) | _defaults(network.module, 2)
    if takes_anything(network.module):
        defaults = dict.fromkeys([*member.fixed, *member.space]) | defaults
    if member.autoencoder:
        own = _defaults(Candidate, 0) | _defaults(NETWORKS["unet"].module, 2)
        _check_arguments(own, member.autoencoder.hyperparameters)
    for width in {*network.widths} - {*member.fixed, *member.space}:
        raise JaxmedError(f"{member.network} needs {width}, either fixed or in the space")
    settings = [{name: v} for name, one in member.space.items() for v in extremes(one)]
    for values in [member.fixed, *settings]:
        _check_arguments(defaults, values)
        Candidate.of(values)
        for name in values.keys() & network.choices:
            lookup(dict.fromkeys(network.choices[name]), values[name], name)
        for name in values.keys() & network.widths:
            check_whole(name, values[name], 1, 1_000_000)


def _defaults(function: Callable[..., Any], skipped: int) -> dict[str, Any]:
    taken = [*parameters(function).values()][skipped:]
    return {one.name: one.default for one in taken if one.name not in ("rngs", "network")}


def _check_arguments(defaults: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    """An argument must be of the kind that its default is."""
    for name, value in arguments.items():
        if (kind := type(lookup(defaults, name, "hyperparameter"))) in (int, float, str):
            convert(value, kind, name)
        if isinstance(value, Real) and not 0 <= float(value) < (1 if name in SHARES else math.inf):
            raise JaxmedError(
                f"{name} must be at least 0{' and below 1' * (name in SHARES)}, not {value}"
            )
