"""How long a run will take, and whether it fits, said before it starts."""

import math
import shutil
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxmed import hardware
from jaxmed.data import Dataset, Split
from jaxmed.errors import JaxmedError, lookup
from jaxmed.models import NETWORKS
from jaxmed.pipeline.loading import Loaded
from jaxmed.progress import Progress
from jaxmed.search import decode
from jaxmed.training import Candidate, Stage, Views, cache_folder, find_schedule
from jaxmed.training.cost import Cost
from jaxmed.training.family import Family
from jaxmed.training.schedules import footprint

# A rough model of time, fitted to runs on a CPU, in operations of a large matrix product.
ENCODED_NUMBER, TRAINED_NUMBER, WEIGHT_UPDATE = 20, 70, 100
PROGRAM_SECONDS = 2


class Needs(NamedTuple):
    seconds: float
    memory: int
    disk: int


def forecast(
    members: Sequence[Loaded],
    dataset: Dataset,
    splits: Sequence[Split],
    schedule: str | None,
    progress: Progress,
) -> None:
    """Note the time that the run may take, or refuse one that the machine cannot hold."""
    owners = {one.encoder: one for one in reversed(members)}
    needs = {}
    for one in members:
        name, encodes = one.member.name, owners[one.encoder] is one
        try:
            needs[name] = member_needs(one, dataset, splits, schedule, encodes)
        except JaxmedError:
            raise
        except (TypeError, ValueError) as error:  # This is the first trace of a user's recipe.
            source = one.member.trunk or "images"
            raise JaxmedError(
                f"{name}: {one.member.network} cannot read {source}: {error}"
            ) from error
    for (member, *_), (_, memory, _) in zip(members, needs.values(), strict=True):
        if memory > (free := hardware.free_bytes()):
            size = max(int(member.image_size * math.sqrt(0.8 * free / memory)) // 16 * 16, 32)
            raise JaxmedError(
                f"{member.name} needs about {_gigabytes(memory)} of memory, and {_gigabytes(free)}"
                f" is free: lower --image-size from {member.image_size} to about {size},"
                " or lower --budget"
            )
    disk, free = sum(need.disk for need in needs.values()), shutil.disk_usage(cache_folder()).free
    if disk > free:
        raise JaxmedError(
            f"the encoded images need {_gigabytes(disk)} in {cache_folder()},"
            f" and {_gigabytes(free)} is free: lower --image-size or --budget, or move JAXMED_CACHE"
        )
    total = _duration(sum(need.seconds for need in needs.values()))
    each = ", ".join(f"{name} {_duration(need.seconds)}" for name, need in needs.items())
    parts = f" ({each})" if len(needs) > 1 else ""
    progress.note(f"On {hardware.describe()}, this should take roughly {total}{parts}, or less.")


def member_needs(
    loaded: Loaded, dataset: Dataset, splits: Sequence[Split], schedule: str | None, encodes: bool
) -> Needs:
    member, encoder, _ = loaded
    view, trunk_cost = encoder.plan()
    shape = (view[member.reading] if member.reading else view).shape
    trained_on = np.concatenate([split.train for split in splits])
    validated = np.concatenate([split.validation for split in splits])
    held_out = np.concatenate([validated, *(split.test for split in splits)])
    draws, checks = len(trained_on), len(validated)
    if member.inner_folds > 1:
        draws, checks = (member.inner_folds - 1) * (draws + checks), draws + checks

    def missing(rows: Iterable[int], views: Views) -> int:
        digests = [dataset.digests[row] for row in rows]
        return encoder.count_missing(digests, views) * (1 + views.augmented)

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

    if not encodes:
        views = 0
    elif loaded.views == loaded.test_views:
        views = missing(range(len(dataset)), loaded.views)
    else:
        views = missing(trained_on, loaded.views) + missing(held_out, loaded.test_views)
    middling = member.candidate(decode(member.space, [0] * len(member.space)))
    candidates = member.search.population * member.search.generations if member.space else 0
    operations = views * _operations(trunk_cost, ENCODED_NUMBER)
    operations += candidates * work(member.network, middling, member.audition())
    operations += sum(work(member.network, middling, stage) for stage in member.stages)
    trained = {member.network: member.largest()}
    if member.autoencoder is not None:
        trained["unet"] = Candidate.of(member.autoencoder.hyperparameters)
        operations += work("unet", trained["unet"], member.autoencoder.stage)

    memory = 4 * trunk_cost.numbers // 8  # Inference holds a few layers' worth at a time.
    for network, largest in trained.items():
        own = family(network, largest)
        bucket = find_schedule(schedule).layout(own, own.sizes(largest), [largest], False)(largest)
        memory = max(memory, footprint(own, bucket.widths, bucket.rows))
    programs = 2 * len(member.stages) + math.sqrt(candidates) + 2 * len(splits)
    return Needs(
        operations / hardware.flop_rate() + programs * PROGRAM_SECONDS,
        memory,
        views * view.nbytes,
    )


def _operations(cost: Cost, each_number: int) -> float:
    return cost.flops + each_number * cost.numbers


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB"


def _duration(seconds: float) -> str:
    for unit, length in [("days", 86400), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 1.5 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{math.ceil(seconds / 10) * 10} seconds"
