"""A run in words: how its data was split, and a paragraph to adapt for a paper."""

from collections.abc import Iterator, Mapping
from typing import Any

from jaxmed.report.numbers import heading, headline, with_span
from jaxmed.report.results import Results, unit_of
from jaxmed.report.sentences import describe_sizes, patient_sentence, rule_sentence


def split_sentence(run: Results) -> str:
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
    given = run.data["tested_on"]
    return (
        f"{how} The test was on {tested}, {f'which were {given}' if given else 'drawn by class'}."
    )


def methods(run: Results) -> str:
    return " ".join(_sentences(run))


def _sentences(run: Results) -> Iterator[str]:
    about, metrics = run.description, run.metrics
    settings, members = about["settings"], about["models"]
    yield (
        f"We classified images into {len(about['classes'])} classes with jaxmed"
        f" {about['versions']['jaxmed']} (recipe {run.recipe}, budget {settings['budget']},"
        f" seed {settings['seed']})."
    )
    yield split_sentence(run)
    yield f"The final model was fitted on {run.fitted_images:,} images."
    for name in members:
        yield _member_sentence(name, about["members"][name])
    yield "Training drew evenly from the classes, and kept the epoch of least validation loss."
    yield from _calibration(about["combiner"])
    if about["operating_point"]:
        yield "The threshold for a positive call maximised Youden's index on validation images."
    yield rule_sentence(metrics)
    yield "Test images played no part in any of these choices."
    if "accuracy" in metrics.get("by_patient", {}):
        yield patient_sentence(metrics)
    yield (
        "The 95% intervals are Clopper–Pearson intervals at the effective sample size that"
        " resampling whole groups gave. Accuracies were compared by an exact paired permutation"
        " test over groups, with Holm's correction."
    )
    figures = (
        f"{heading(metrics, name)} was {with_span(metrics, name)}" for name in headline(metrics)
    )
    yield f"By image, {', '.join(figures)}."


def _calibration(combiner: Mapping[str, Any]) -> Iterator[str]:
    if len({*combiner["weights"]}) > 1:
        yield "The members' probabilities were averaged with weights fitted out of fold."
    elif len(combiner["weights"]) > 1:
        yield "The members' probabilities were averaged equally."
    if combiner["temperature"] != 1:
        yield "A temperature, fitted out of fold, calibrated the result."
    if combiner.get("biases"):
        yield (
            "A bias for each class, fitted on validation images, brought the probabilities to the"
            " prevalence of the data that the model was fitted on."
        )
    else:
        yield "The probabilities were not corrected to the data's prevalence."


def _member_sentence(name: str, member: Mapping[str, Any]) -> str:
    source = "trained from scratch"
    if member["trunk"]:
        layers = "the middle layers of " if member["reading"] else ""
        source = f"on {layers}a pretrained {member['trunk']}"
    text = f"The model {name} was a network of type {member['network']} {source}"
    text += f", at {member['image_size']} px"
    search, folds = member["search"], len(member["histories"])
    optimizer = search["optimizer"].rpartition(":")[2].upper()  # Not the file that it came from.
    if member["autoencoder"]:
        text += f", on those channels of a U-Net's encoder that {optimizer} selected"
    if member["space"]:
        searched = ", ".join(key.replace("_", " ") for key in member["space"])
        most = search["population"] * search["generations"]
        text += f"; {optimizer} chose its {searched} by validation loss"
        text += f", among at most {most} candidates"
    if folds > 1:
        text += f"; {folds} were trained, and they voted"
    if "sizes" in member:
        text += f" ({describe_sizes(member['sizes'])})"
    return f"{text}."
