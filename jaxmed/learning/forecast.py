"""How long a run will take, and whether it fits, said before it starts."""

import math
import shutil
from collections.abc import Sequence

from jaxmed import hardware
from jaxmed.data import Case, Dataset, Split
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.errors import JaxmedError
from jaxmed.learning.inputs import Views
from jaxmed.learning.learners import Context, find_learner
from jaxmed.learning.member import Member
from jaxmed.learning.needs import Needs
from jaxmed.learning.untrained import UntrainedModel
from jaxmed.storage.cache import cache_folder
from jaxmed.targets import Target

PROGRAM_SECONDS = 2


def forecast(
    models: Sequence[UntrainedModel],
    dataset: Dataset,
    splits: Sequence[Split],
    target: Target,
    context: Context,
) -> None:
    """Note the time that the run may take, or refuse one that the machine cannot hold."""
    seconds, disk, counted = {}, 0, set()
    for model in models:
        member = model.member
        try:
            view = model.input.sample(*dataset.cases(splits[0].train[:1]))
            shape = member.pick(view).shape
            learning = find_learner(member).needs(member, shape, target, splits, context)
        except JaxmedError:
            raise
        except (TypeError, ValueError, IndexError) as error:  # A recipe's first trace.
            reader, source = member.network or member.learner, member.input or member.trunk
            raise JaxmedError(
                f"{member.name}: {reader} cannot read {source or 'images'}: {error}"
            ) from error
        reading = Needs() if model.input in counted else input_needs(model, dataset, splits)
        counted.add(model.input)
        _check_memory(member, max(reading.memory, learning.memory))
        operations, programs, own_disk, _ = map(sum, zip(reading, learning, strict=True))
        seconds[member.name] = operations / hardware.flop_rate() + programs * PROGRAM_SECONDS
        disk += int(own_disk)
    if disk > (free := shutil.disk_usage(cache_folder()).free):
        raise JaxmedError(
            f"the encoded images need {_amount(disk)} in {cache_folder()},"
            f" and {_amount(free)} is free: lower --image-size or --budget, or move JAXMED_CACHE"
        )
    each = ", ".join(f"{name} {_duration(own)}" for name, own in seconds.items())
    total = _duration(sum(seconds.values())) + (f" ({each})" if len(seconds) > 1 else "")
    context.progress.note(f"On {hardware.describe()}, this should take roughly {total}, or less.")


def input_needs(model: UntrainedModel, dataset: Dataset, splits: Sequence[Split]) -> Needs:
    """Each split learns a scale of its own, so an image of more than 8 bits is encoded for each."""
    wanted: dict[Views, list[Case]] = {model.views: [], model.test_views: []}
    for split in splits:
        scaled = apply_scale(dataset, learn_scale(dataset, split.fitted))
        wanted[model.views] += scaled.cases(split.train)
        wanted[model.test_views] += scaled.cases([*split.validation, *split.test])
    return model.input.needs(wanted)


def _check_memory(member: Member, needed: int) -> None:
    """Refuse a member if its trunk, or the largest of its candidates alone, would not fit."""
    if needed > (free := hardware.free_bytes()):
        size = max(int(member.image_size * math.sqrt(0.8 * free / needed)) // 16 * 16, 32)
        smaller = f"lower --image-size from {member.image_size} to about {size}, or "
        raise JaxmedError(
            f"{member.name} needs about {_amount(needed)} of memory, and {_amount(free)} is free:"
            f" {smaller if size < member.image_size else ''}lower --budget"
        )


def _amount(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _duration(seconds: float) -> str:
    for unit, length in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 1.5 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{math.ceil(seconds / 10) * 10} seconds"
