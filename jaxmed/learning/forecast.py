"""How long a run will take, and whether it fits, said before it starts."""

import math
import shutil
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxmed import hardware
from jaxmed.data import Dataset, Split
from jaxmed.data.transforms.scaling import apply_scale, learn_scale
from jaxmed.errors import JaxmedError, lookup
from jaxmed.learning.inputs.encoder import Views
from jaxmed.learning.loading import Loaded
from jaxmed.models import NETWORKS
from jaxmed.pipeline.settings import Settings
from jaxmed.progress import Progress
from jaxmed.recipes import Member
from jaxmed.search import decode
from jaxmed.storage.cache import cache_folder
from jaxmed.training import Candidate, Stage, find_schedule, memory
from jaxmed.training.cost import Cost
from jaxmed.training.family import Family
from jaxmed.training.schedules import is_mixed

# A rough model of time, fitted to runs on a CPU, in operations of a large matrix product.
ENCODED_NUMBER, TRAINED_NUMBER, WEIGHT_UPDATE = 20, 70, 100
PROGRAM_SECONDS = 2


class Needs(NamedTuple):
    seconds: float
    disk: int


def forecast(
    members: Sequence[Loaded],
    dataset: Dataset,
    splits: Sequence[Split],
    settings: Settings,
    progress: Progress,
) -> None:
    """Note the time that the run may take, or refuse one that the machine cannot hold."""
    owners = {one.encoder: one for one in reversed(members)}
    needs = {}
    for one in members:
        name, encodes = one.member.name, owners[one.encoder] is one
        try:
            needs[name] = member_needs(one, dataset, splits, encodes)
        except JaxmedError:
            raise
        except (TypeError, ValueError) as error:  # This is the first trace of a user's recipe.
            source = one.member.trunk or "images"
            raise JaxmedError(
                f"{name}: {one.member.network} cannot read {source}: {error}"
            ) from error
        check_memory(one, len(dataset.classes), settings)
    disk, free = sum(need.disk for need in needs.values()), shutil.disk_usage(cache_folder()).free
    if disk > free:
        raise JaxmedError(
            f"the encoded images need {_amount(disk)} in {cache_folder()},"
            f" and {_amount(free)} is free: lower --image-size or --budget, or move JAXMED_CACHE"
        )
    total = _duration(sum(need.seconds for need in needs.values()))
    each = ", ".join(f"{name} {_duration(need.seconds)}" for name, need in needs.items())
    parts = f" ({each})" if len(needs) > 1 else ""
    progress.note(f"On {hardware.describe()}, this should take roughly {total}{parts}, or less.")


def check_memory(loaded: Loaded, classes: int, settings: Settings) -> None:
    """Refuse a member if its trunk, or the largest of its candidates alone, would not fit."""
    member, free = loaded.member, hardware.free_bytes()
    needed, schedule = loaded.encoder.bytes_needed(free), find_schedule(settings.schedule)
    for network, largest in _largest_candidates(member).items():
        family = Family.of(NETWORKS[network], _input_shape(loaded), classes, largest.network)
        is_searched = bool(member.space) and network == member.network
        bucket = schedule.layout(family, family.sizes(largest), [largest], is_searched)(largest)
        bucket = bucket._replace(mixed=is_mixed(settings.precision))
        if not memory.count_fitting(family, bucket, 1, free):
            needed = max(needed, memory.step_bytes(family, bucket))
    if needed > free:
        size = max(int(member.image_size * math.sqrt(0.8 * free / needed)) // 16 * 16, 32)
        smaller = f"lower --image-size from {member.image_size} to about {size}, or "
        raise JaxmedError(
            f"{member.name} needs about {_amount(needed)} of memory, and {_amount(free)} is free:"
            f" {smaller if size < member.image_size else ''}lower --budget"
        )


def member_needs(loaded: Loaded, dataset: Dataset, splits: Sequence[Split], encodes: bool) -> Needs:
    member, encoder, _ = loaded
    (view, trunk_cost), shape = encoder.plan(), _input_shape(loaded)
    draws = sum(len(split.train) for split in splits)
    checks = sum(len(split.validation) for split in splits)
    if member.inner_folds > 1:
        draws, checks = (member.inner_folds - 1) * (draws + checks), draws + checks

    def family(network: str, candidate: Candidate) -> Family:
        return Family.of(NETWORKS[network], shape, len(dataset.classes), candidate.network)

    def work(network: str, candidate: Candidate, stage: Stage) -> float:
        """A step costs three forward passes, and little more than one if a trunk is frozen."""
        own = family(network, candidate)
        widths, paths = own.widths(candidate.network), own.trained(())
        for prefix in stage.frozen:
            if not any(path.startswith(prefix) for path in paths):
                lookup(
                    {f"{path.partition('/')[0]}/": None for path in paths}, prefix, "frozen part"
                )
        forward = _operations(own.cost(widths), TRAINED_NUMBER)
        passes = 1.3 if stage.frozen and member.trunk else 3
        example = passes * forward + WEIGHT_UPDATE * own.size(widths) / candidate.batch_size
        return stage.epochs * (draws * example + checks * forward)

    views = count_views(loaded, dataset, splits) if encodes else 0
    middling = member.candidate(decode(member.space, [0] * len(member.space)))
    candidates = member.search.population * member.search.generations if member.space else 0
    operations = views * _operations(trunk_cost, ENCODED_NUMBER)
    operations += candidates * work(member.network, middling, member.search_stage())
    operations += sum(work(member.network, middling, stage) for stage in member.stages)
    if member.autoencoder is not None:
        operations += work("unet", _largest_candidates(member)["unet"], member.autoencoder.stage)
    programs = 2 * len(member.stages) + math.sqrt(candidates) + 2 * len(splits)
    seconds = operations / hardware.flop_rate() + programs * PROGRAM_SECONDS
    return Needs(seconds, views * view.nbytes)


def count_views(loaded: Loaded, dataset: Dataset, splits: Sequence[Split]) -> int:
    """Count the views that the cache lacks.

    Each split learns a scale of its own, so an image of more than 8 bits is encoded for each.
    """
    wanted: dict[Views, list[str]] = {loaded.views: [], loaded.test_views: []}
    for split in splits:
        scale = learn_scale(dataset, np.union1d(split.train, split.validation))
        digests = apply_scale(dataset, scale).digests
        wanted[loaded.views] += [digests[row] for row in split.train]
        wanted[loaded.test_views] += [digests[row] for row in (*split.validation, *split.test)]
    return sum(
        loaded.encoder.count_missing(digests, views) * (1 + views.augmented)
        for views, digests in wanted.items()
    )


def _input_shape(loaded: Loaded) -> tuple[int, ...]:
    view, reading = loaded.encoder.plan()[0], loaded.member.reading
    return (view[reading] if reading else view).shape


def _largest_candidates(member: Member) -> dict[str, Candidate]:
    """Return the largest candidate of each network that a member trains, by the network's name."""
    largest = {member.network: member.largest()}
    if member.autoencoder is not None:
        largest["unet"] = Candidate.of(member.autoencoder.hyperparameters)
    return largest


def _operations(cost: Cost, each_number: int) -> float:
    return cost.flops + each_number * cost.numbers


def _amount(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _duration(seconds: float) -> str:
    for unit, length in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 1.5 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{math.ceil(seconds / 10) * 10} seconds"
