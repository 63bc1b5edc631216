"""The ways in which the rows of a sheet may belong to the files of a folder, each with its weight.

A way weighs more the more rows and files it matches, if its column has a usual heading, and if
every match is unambiguous.
"""

import re
from collections.abc import Iterator, Sequence
from shlex import quote
from typing import NamedTuple

from jaxmed.data.options import Options
from jaxmed.data.record import Record
from jaxmed.data.sources.classes import fold_text
from jaxmed.data.sources.groups import match_pattern
from jaxmed.data.sources.headings import field_named, unit_named
from jaxmed.data.sources.identifiers import (
    FEWEST_SUBJECTS,
    identifier,
    identifiers,
    numbered_patient,
    without_views,
)
from jaxmed.data.sources.locating import Files, has_extension
from jaxmed.data.sources.subjects import could_be_subject, find_subjects, is_count
from jaxmed.data.sources.table import Table
from jaxmed.data.sources.weighing import DECISIVE, Reading
from jaxmed.errors import JaxmedError

NOT_A_KEY = re.compile(r"(?i)^(unnamed.*|index|row|no\.?|#)$|\bage\b|size|weight|height|width")
KEY_WORD = re.compile(r"(?i)id\b|code|name|key|image|scan|file|folder")
WORD_AND_NUMBER = re.compile(r"(?i)(?!series|seq)(\D+)(\d+)")
TWO_NUMBERS = re.compile(r"\d+[\W_]+(\d+)")  # As in 3_17.png, where either may be the patient.
SURE = DECISIVE**3  # The weight of a column that is plainly one of files, if all its rows match.
SAMPLE = 200  # Rows that show whether a column with an unusual heading is worth trying.


class Join(NamedTuple):
    """One way to match rows and files.

    Attributes:
        heading: The column that is matched.
        way: What it is matched with, in words.
        rows: For each file, the first row that it belongs to, or -1.
        matches: If the column names images, the files that each row may mean.
    """

    heading: str
    way: str
    rows: list[int]
    matches: list[list[int]] | None = None


class _Way(NamedTuple):
    """Where a file's patient may be written, and for each file the texts to try, best first.

    Attributes:
        name: Its value for ``--join-by``.
        homes: The folder that holds each text.
    """

    name: str
    words: str
    texts: list[list[str]]
    homes: Sequence[str] = ()


def weigh_image_joins(table: Table, files: Files, options: Options) -> Iterator[Reading[Join]]:
    """Yield each column whose cells name files."""
    asked = options.path_column and table.heading(options.path_column)
    for heading in [asked] if asked else _key_columns(table, options):
        cells = table[heading]
        matches, rows = files.find(cells), [-1] * len(files.names)
        sure = [(row, own) for row, own in enumerate(matches) if own]
        for row, own in reversed(sure):
            rows[own[0]] = row
        weight = len(sure) / len(cells)
        if asked or field_named(heading) == "path" or has_extension(cells[0]):
            weight *= SURE / (DECISIVE**2 if "mask" in heading.casefold() else 1)
        elif 2 * sum(len(own) == 1 for _, own in sure) > len(cells):  # Such as id_code.
            weight *= (sum(row >= 0 for row in rows) / len(rows)) ** 2
            weight /= DECISIVE if unit_named(heading) else 1
        else:
            weight = 0
        if weight:
            evidence = f"{len(sure)} of {len(cells)} rows"
            join = Join(heading, "file name", rows, matches)
            option = f"--path-column {quote(heading)}"
            yield Reading(
                f"the column {heading!r} and the file names", evidence, option, weight, join
            )


def weigh_patient_joins(
    table: Table, files: Sequence[Record], options: Options
) -> Iterator[Reading[Join]]:
    """Yield each column with each way in which the files, one record for each, name its cells."""
    ways = [way for way in _ways(files, options) if options.join_by in (None, way.name)]
    if not ways:
        names = ", ".join(way.name for way in _ways(files, options))
        raise JaxmedError(f"--join-by takes one of {names}, not {options.join_by!r}")
    asked = options.group_column and table.heading(options.group_column)
    headings = _key_columns(table, options)
    for heading in headings:
        cells = table[heading]
        keys = {*map(fold_text, cells)} - {""}
        prior = DECISIVE if heading == asked else 1 if unit_named(heading) else 1 / DECISIVE
        by_name = most = 0
        for way in ways:
            rows = _look_up(way.texts, cells)
            matched, found = {*rows} - {-1}, sum(row >= 0 for row in rows)
            by_name = len(matched) if way.name == "name" else by_name
            if way.name == "number" and len(matched) < by_name:  # It counts a patient's images.
                continue
            weight = prior * len(matched) / len(keys) * (found / len(files)) ** 2
            if not found or (prior < 1 and len(matched) < len(keys) / 2):
                continue
            evidence = f"{found} of {len(files)} files, and {len(matched)} of {len(keys)} values"
            # A match of everything is never dismissed beside a way that leaves some rows out.
            is_whole = (found, len(matched)) == (len(files), len(keys))
            is_rival, most = is_whole and 0 < most < len(keys), max(most, len(matched))
            if not (options.join_by or is_rival) and _are_slice_numbers(way, rows, cells):
                weight, evidence = 0, f"{evidence}, but these look like slice numbers"
            elif not options.join_by and _divides_patients(files, rows):
                weight, evidence = 0, f"{evidence}, but each PatientID would get several rows"
            option = f"--join-by {way.name}" + f" --group-column {quote(heading)}" * (
                len(headings) > 1
            )
            weight *= DECISIVE if way.name == "header" else 1
            join = Join(heading, way.words, rows)
            yield Reading(f"the column {heading!r} and {way.words}", evidence, option, weight, join)


def _key_columns(table: Table, options: Options) -> list[str]:
    """Return the columns that could identify a row: the usual ones, and any of distinct values."""
    named = {table.heading(name): field for field, name in options.columns.items()}

    def is_key(heading: str, cells: list[str]) -> bool:
        if field := named.get(heading) or field_named(heading):
            return field in ("path", "group") and any(cells)
        sample = [*filter(None, cells[:: len(cells) // SAMPLE + 1])]
        if all(map(str.isdigit, sample)) and not KEY_WORD.search(heading):  # Perhaps an age.
            return len({*sample}) == len(sample) > 0 and not NOT_A_KEY.search(heading)
        return len({*sample}) > len(sample) / 3 and not NOT_A_KEY.search(heading)

    return [heading for heading, cells in table.columns.items() if is_key(heading, cells)]


def _ways(files: Sequence[Record], options: Options) -> Iterator[_Way]:
    if pattern := options.group_pattern:
        yield _Way(
            "name", f"the pattern {pattern}", [[key] for key in match_pattern(files, pattern)]
        )
        return
    if any(headers := [record.patient for record in files]):
        yield _Way("header", "PatientID", _with_patients(headers, [""] * len(headers)))
    places = [record.name.split("/") for record in files]
    for depth in range(max(map(len, places)) - 1):
        folders = [place[depth] if depth + 1 < len(place) else "" for place in places]
        homes = ["/".join(place[:depth]) for place in places]
        yield _Way(f"folder{depth + 1}", "the folders", _with_patients(folders, homes), homes)
    names = [place[-1] for place in places]
    subjects = find_subjects(names, [""] * len(names))
    inner = subjects.keys if subjects else [numbered_patient(name)[1] for name in names]
    texts = [[*_starts(name), key] for name, key in zip(names, inner, strict=True)]
    homes = ["/".join(place[:-1]) for place in places]
    yield _Way("name", "the file names", texts, homes)
    if all(seconds := [*map(TWO_NUMBERS.match, names)]):
        texts = [[match[1]] for match in seconds if match]
        yield _Way("number", "the second number in the file names", texts, homes)


def _numbers(texts: Sequence[str], homes: Sequence[str]) -> dict[str, str]:
    """Return each text's number, if many share a word before it and none recurs, as series do.

    >>> _numbers([f"Case {n}" for n in range(5)], [""] * 5)["Case 3"]
    '3'
    """
    places = [place for place in {*zip(texts, homes, strict=True)} if place[0]]
    matches = [m for name, _ in places if (m := WORD_AND_NUMBER.fullmatch(name))]
    are_alike = len({fold_text(match[1]) for match in matches}) == 1
    if not are_alike or len({match[2] for match in matches}) < max(len(places), FEWEST_SUBJECTS):
        return {}
    return {match[0]: match[2] for match in matches if could_be_subject(match[0])}


def _starts(name: str) -> list[str]:
    """Return the beginnings of a name that end with a whole word or number, longest first."""
    return [name[: end.start()] for end in re.finditer(r"[\W_]|$", name)][::-1]


def _with_patients(texts: Sequence[str], homes: Sequence[str]) -> list[list[str]]:
    """Offer each text, then the patient in it, then its beginnings, and then its number."""
    distinct, numbers = [*{*texts}], _numbers(texts, homes)
    pairs = zip(distinct, without_views(distinct), strict=True)
    offers = {text: [text, own, numbered_patient(text)[1], *_starts(text)] for text, own in pairs}
    return [[*offers[text], numbers.get(text, "")] for text in texts]


def _look_up(texts: list[list[str]], cells: Sequence[str]) -> list[int]:
    """Return the first row of the cell that each file's best text matches, or -1.

    A cell that no file matches as it is written may still match but for zeros or punctuation.
    """
    exact = {fold_text(cell): row for row, cell in reversed([*enumerate(cells)]) if cell}
    distinct = {text for own in texts for text in own if text}
    rows = {text: exact[key] for text in distinct if (key := fold_text(text)) in exact}
    if unused := sorted({*exact.values()} - {*rows.values()}, reverse=True):
        loose = dict(zip(identifiers([cells[row] for row in unused]), unused, strict=True))
        rows |= {t: loose[key] for t in distinct - rows.keys() if (key := identifier(t)) in loose}
    return [next((rows[text] for text in own if text in rows), -1) for own in texts]


def _divides_patients(files: Sequence[Record], rows: Sequence[int]) -> bool:
    """Say whether the headers name many patients, and a typical one's files get different rows."""
    pairs = {(f.patient, row) for f, row in zip(files, rows, strict=True) if f.patient and row >= 0}
    are_many = len({file.patient for file in files}) >= FEWEST_SUBJECTS
    return are_many and len(pairs) > 1.5 * len({patient for patient, _ in pairs})


def _are_slice_numbers(way: _Way, rows: Sequence[int], cells: Sequence[str]) -> bool:
    """Say whether the matches are small bare numbers that count the contents of folders.

    Those either recur in folder after folder, or run on far beyond the numbers in the sheet.
    """
    pairs = {(row, home) for row, home in zip(rows, way.homes, strict=False) if row >= 0}
    keys = {cells[row] for row, _ in pairs}
    runs_on = rows.count(-1) > len(rows) / 2 and len({*way.homes}) > 1
    if not (runs_on or len(pairs) > 1.5 * len(keys)):
        return False
    offers = (own for own, row in zip(way.texts, rows, strict=True) if row >= 0)
    are_bare = all(own[0][:1].isdigit() for own in offers)
    are_small = is_count(keys) or all(len(identifier(key)) < 3 for key in keys)
    are_views = not any(could_be_subject(home.rpartition("/")[2]) for _, home in pairs)
    return are_bare and are_small and not are_views
