"""What can be said against a recipe before anything is loaded."""

from collections.abc import Sequence

from jaxmed.data.transforms.preprocessing import STEPS
from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning import INPUTS
from jaxmed.learning.learners import find_learner
from jaxmed.learning.learners.checks import check_arguments, defaults_of
from jaxmed.learning.member import Member
from jaxmed.models import TRUNKS
from jaxmed.validation import check_ranges


def check_members(members: Sequence[Member]) -> None:
    """Refuse a recipe that cannot be fitted, naming the member and the cause."""
    if all(member.baseline for member in members):
        raise JaxmedError("a recipe needs at least one member that is not a baseline")
    if len({member.name for member in members}) < len(members):
        raise JaxmedError("two members of the recipe have the same name")
    for member in members:
        try:
            _check(member)
            find_learner(member).check(member)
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
    if member.input:
        lookup(INPUTS, member.input, "input")
    elif member.reading:
        lookup(
            dict.fromkeys(["levels", "patches"] if member.trunk else []), member.reading, "reading"
        )
    member.search.check()
    for step, arguments in member.preprocessing.items():
        check_arguments(defaults_of(lookup(STEPS, step, "preprocessing step"), 1), arguments)
