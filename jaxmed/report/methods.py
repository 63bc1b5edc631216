"""A run in words: how its data was split, and a paragraph to adapt for a paper."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxmed.report.classes.sentences import class_methods
from jaxmed.report.numbers import rounded
from jaxmed.report.results import Results, has_classes, metric_names, unit_of


def split_sentence(run: Results) -> str:
    """Say which images were tested, and what kept them apart from the training images."""
    metrics, by_patient = run.metrics, run.metrics["split_by"] == "group"
    tested = f"{metrics['images']:,} images" + f" in {metrics['groups']:,} groups" * by_patient
    if run.is_external:
        return f"The model was tested on {tested} of another data set, with nothing fitted to them."
    how = (
        f"The data was split by {unit_of(metrics)}, with duplicates together."
        if by_patient
        else "The data was split by image, with duplicates together: no patients were given."
    )
    if by_patient and (ungrouped := run.data["ungrouped"]):
        how += f" {ungrouped:,} images had no group, and were split by image."
    if folds := metrics["folds"]:
        return (
            f"{how} All {tested} were tested once, over {len(folds)} folds, each with its own"
            " search and training."
        )
    if given := run.data["tested_on"]:
        return f"{how} The test was on {tested}, which were {given}."
    return f"{how} The test was on {tested}{', drawn by class' * has_classes(metrics)}."


def describe_sizes(sizes: Sequence[Mapping[str, int]]) -> str:
    """Say how many images each of a member's networks used.

    >>> describe_sizes([{"train": 100, "validation": 51}, {"train": 101, "validation": 50}])
    '2 inner folds, each with 100–101 images for training and 50–51 for validation'
    """

    def count(part: str) -> str:
        counts = sorted(size[part] for size in sizes)
        return "–".join(dict.fromkeys(f"{end:,}" for end in (counts[0], counts[-1])))

    folds = f"{len(sizes)} inner folds, each with " if len(sizes) > 1 else ""
    return f"{folds}{count('train')} images for training and {count('validation')} for validation"


def methods(run: Results) -> str:
    """Return the methods paragraph."""
    return " ".join(_sentences(run))


def _sentences(run: Results) -> Iterator[str]:
    about, metrics, classifies = run.description, run.metrics, has_classes(run.metrics)
    settings, members = about["settings"], {n: about["members"][n] for n in about["models"]}
    aim = (
        f"classified images into {len(about['classes'])} classes"
        if classifies
        else f"fitted a model for the task {about['task']}"
    )
    yield (
        f"We {aim} with jaxmed {about['versions']['jaxmed']} (recipe {run.recipe},"
        f" budget {settings['budget']}, seed {settings['seed']})."
    )
    yield split_sentence(run)
    yield f"The final model was fitted on {run.fitted_images:,} images."
    for name, member in members.items():
        yield f"The model {name} was {_model(member)}{_fitting(member)}."
    if trained := [name for name, member in members.items() if not member.get("learner")]:
        whose = f" of {', '.join(trained)}" * (len(trained) < len(members))
        sampling = "drew evenly from the classes, and " * classifies
        yield f"Training{whose} {sampling}kept the epoch of least validation loss."
    if classifies:
        yield from class_methods(run)
    else:
        yield "Test images played no part in any of these choices."
        results = (f"{name} was {rounded(metrics[name])}" for name in metric_names(metrics))
        yield f"On the test images, {', '.join(results)}."


def _model(member: Mapping[str, Any]) -> str:
    """Say what a member is. Of an input or a learner that it names, only the name is known."""
    learner, network = member.get("learner"), member["network"]
    text = f"fitted by the learner {learner}" if learner else f"a network of type {network}"
    if member.get("input"):
        return f"{text}, with the input {member['input']}"
    if member["trunk"]:
        layers = "the middle layers of " if member["reading"] else ""
        text += f" on {layers}a pretrained {member['trunk']}"
    elif not learner:
        text += " trained from scratch"
    return f"{text}, at {member['image_size']} px"


def _fitting(member: Mapping[str, Any]) -> str:
    """Say what was searched for a member, and how many of it were trained on how many images."""
    text, search = "", member["search"]
    optimizer = search["optimizer"].rpartition(":")[2].upper()  # Not the file that it came from.
    if member["autoencoder"]:
        text += f", on those channels of a U-Net's encoder that {optimizer} selected"
    if member["space"] and member.get("histories"):  # Another learner may have ignored it.
        searched = ", ".join(key.replace("_", " ") for key in member["space"])
        chose = f"chose its {searched} by validation loss"
        if (strategy := search.get("strategy") or "swarm") == "swarm":
            most = search["population"] * search["generations"]
            text += f"; {optimizer} {chose}, among at most {most} candidates"
        else:
            text += f"; the search strategy {strategy.rpartition(':')[2]} {chose}"
    if (folds := len(member.get("histories") or ())) > 1:
        text += f"; {folds} were trained, and they voted"
    if member.get("sizes"):
        text += f" ({describe_sizes(member['sizes'])})"
    return text
