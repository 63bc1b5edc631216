"""Which of a table's columns hold the labels, the patients and the split."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from shlex import quote

from jaxmed.data.sources.classes import MISSING, fold_text, label_key
from jaxmed.data.sources.headings import (
    LABEL_HEADINGS,
    PERHAPS_LABEL,
    plain,
    split_named,
    unit_named,
)
from jaxmed.data.sources.identifiers import FEWEST_SUBJECTS, identifiers
from jaxmed.data.sources.subjects import FEWEST_WORDS, follows_classes
from jaxmed.data.sources.table import Table
from jaxmed.data.sources.weighing import DECISIVE, Reading, choose, determines, same_partition
from jaxmed.errors import JaxmedError, listing

UNKNOWN = MISSING | {"", "unknown", "none", "?", "-"}  # Cells that say nothing.
ID_HEADING = re.compile(r"(^|[\W_])(?i:u?id)$|[a-z]U?I[dD]$")  # But not "thyroid".
OWNER = re.compile(r"(sur|last|family|full)?name|(record|chart|file|animal)(no|number)")
# Identifiers of things that many patients share.
NOT_A_SUBJECT = re.compile(
    "class|label|category|target|diagnosis|site|cent(re|er)|hospital|scanner|machine|device"
    "|camera|reader|rad|annotator|fold|batch|split|view|slice"
)
# Numbers that may go with the class, and that identify nobody.
MEASUREMENT = re.compile(
    "age|size|width|height|length|area|volume|weight|count|score|grade|stage|level|type|date|year"
    "|time|icd|snomed|site|cent(re|er)|scanner|batch|fold|slice|label|class|diagnosis"
)
CODE = re.compile(r"[A-Za-z_-]*\d[\w-]*")

Column = tuple[str, list[str]]  # A heading, and its cells in a form that can be compared.


def find_split(table: Table) -> str | None:
    """A column of "train" and "test" is the split, whatever its heading."""
    if named := table.usual(["split"]):
        return named[0]

    def is_split(cells: list[str]) -> bool:
        parts = {*map(split_named, {*filter(None, cells[:1])})}
        parts |= set() if "" in parts else {*map(split_named, {*cells} - {""})}
        return len(parts) > 1 and "" not in parts

    splits = [heading for heading, cells in table.columns.items() if is_split(cells)]
    if len(splits) > 1:
        raise JaxmedError(
            f"{table.file} has several splits ({listing(splits)}): choose one with --split-column"
        )
    return splits[0] if splits else None


def find_labels(table: Table, free: Sequence[str], paths: Sequence[str]) -> tuple[list[str], str]:
    """Return each row's label and a sentence on where it is from, or nothing if there is none.

    Args:
        free: The headings that have no other use.
        paths: Each row's path, or an empty string. Agreement with its folders adds weight.
    """
    usual = [heading for heading in table.usual(LABEL_HEADINGS) if heading in free]
    others = [h for h in free if h not in usual and PERHAPS_LABEL.fullmatch(plain(h))]
    if not (headings := usual + others):
        return _one_hot(table, free)
    if len(headings) == 1 and (flags := _fuller_columns(table, free, headings[0])):
        usual = headings = headings + flags
    readings = []
    for heading in headings:
        keys = _label_keys(table[heading])
        counts = Counter(filter(None, keys))
        known = sum(count for key, count in counts.items() if key not in UNKNOWN) / len(keys)
        is_ours = plain(heading) == "label" and known > 0.5  # The heading that the manual shows.
        weight = DECISIVE ** (2 if is_ours else 0 if heading in usual else -1)
        evidence = f"{len(counts)} classes in {counts.total()} rows"
        if len(headings) > 1:
            evidence += ": " + listing((f"{n} of {key!r}" for key, n in counts.most_common()), 3)
            if any(paths) and all(map(_has_folder, paths, keys)):
                weight, evidence = weight * DECISIVE, f"{evidence}, as in the folders"
            if len(counts) < 2:
                weight = 0
        option = f"--label-column {quote(heading)}"
        readings.append(
            Reading(f"the column {heading!r}", evidence, option, weight, (heading, keys))
        )
    (heading, _), why = choose(
        "the labels come from", readings, lambda one, other: same_partition(one[1], other[1])
    )
    return table[heading], why


def find_groups(table: Table, free: Sequence[str], labels: Sequence[str]) -> tuple[str, str] | None:
    """Return the heading of the column that keeps the most images together, and why.

    A patient outweighs a study or a lesion, and of two alike the one that contains the other wins.
    """
    readings = [*_group_readings(table, free, labels)]
    for reading in [*readings]:  # A handful of values, beside many, are the arms of a trial.
        rivals = [len({*other.answer[1]}) for other in readings if other.weight >= reading.weight]
        if len({*reading.answer[1]}) < FEWEST_SUBJECTS <= max(rivals):
            readings.remove(reading)
    if not readings:
        return None
    readings.sort(key=lambda reading: len({*reading.answer[1]}) + reading.answer[1].count(""))
    (heading, _), why = choose(
        "the images are grouped by", readings, lambda one, other: determines(other[1], one[1])
    )
    return heading, why if len(readings) > 1 else ""


def _fuller_columns(table: Table, free: Sequence[str], heading: str) -> list[str]:
    """If a column says "unknown" most often, return the two-valued ones that follow from it."""
    keys = _label_keys(table[heading])
    if Counter(keys).most_common(1)[0][0] != "unknown":
        return []
    columns = ((other, table.columns[other]) for other in free if other != heading)
    return [h for h, cells in columns if len({*cells} - {""}) == 2 and determines(keys, cells)]


def _group_readings(
    table: Table, free: Sequence[str], labels: Sequence[str]
) -> Iterator[Reading[Column]]:
    classes = len({*labels})
    for heading in free:
        unit, word = unit_named(heading), plain(heading)
        is_id = bool(ID_HEADING.search(heading))
        is_named = unit or (not NOT_A_SUBJECT.search(word) and (is_id or OWNER.fullmatch(word)))
        if not (is_named or _behaves_as_subject(word, table.columns[heading], labels)):
            continue
        keys = identifiers(["" if c.casefold() in UNKNOWN else c for c in table[heading]])
        count, filled = len({*keys} - {""}), sum(map(bool, keys))
        weight: float
        if not is_named:
            weight = 1 / DECISIVE
        elif unit == "patient":
            weight = DECISIVE**2 if word.endswith("name") else DECISIVE**3  # Namesakes are common.
        elif unit:
            # One value a row keeps nothing together, and a value a class is "case" and "control".
            weight = 1 / DECISIVE**2 if count == filled else int(count > classes)
        else:
            are_shared = max(FEWEST_SUBJECTS, 3 * classes) <= count < filled
            are_many = is_id and count >= FEWEST_WORDS
            weight = int(are_shared and (are_many or follows_classes(keys, labels or keys)))
        if weight and filled:
            evidence = f"{count} values in {filled} rows"
            option = f"--group-column {quote(heading)}"
            weight *= 1 if 2 * filled > len(keys) else 1 / DECISIVE
            yield Reading(f"the column {heading!r}", evidence, option, weight, (heading, keys))


def _behaves_as_subject(word: str, cells: Sequence[str], labels: Sequence[str]) -> bool:
    """Say whether a column with an unknown heading holds many codes, each shared within a class."""
    if not labels or MEASUREMENT.search(word) or not all(map(CODE.fullmatch, cells)):
        return False
    sizes = Counter(cells)
    runs = sum(1 for _ in itertools.groupby(cells))
    return (
        max(FEWEST_WORDS, 3 * len({*labels})) <= len(sizes) <= 0.75 * len(cells)
        and max(sizes.values()) <= len(cells) / FEWEST_SUBJECTS
        and (runs == len(sizes) or min(map(len, sizes)) > 3)
        and determines(cells, _label_keys(labels))
    )


def _one_hot(table: Table, free: Sequence[str]) -> tuple[list[str], str]:
    """Read a column of 0 and 1 for each class, if every row has exactly one 1."""
    flags = [heading for heading in free if {*table.columns[heading]} == {"0", "1"}]
    rows = [*zip(*(table.columns[heading] for heading in flags), strict=True)]
    if not rows or any(row.count("1") != 1 for row in rows):
        return [], ""
    why = f"The labels come from the columns {listing(flags)}, since each row has a 1 in just one."
    return [flags[row.index("1")] for row in rows], why


def _label_keys(cells: Sequence[str]) -> list[str]:
    keys = {cell: label_key(cell) for cell in {*cells}}
    return [keys[cell] for cell in cells]


def _has_folder(path: str, name: str) -> bool:
    return not (path and name) or name in fold_text(path).replace("\\", "/").split("/")[:-1]
