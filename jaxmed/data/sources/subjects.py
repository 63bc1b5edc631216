"""Finding, from their paths alone, the images that share a subject.

A path is cut into fields: its folders, and the numbers in its file name. The subject is the first
field that has many values, which several different images share. So ``CNV-1016042-3`` and
``10_left`` have one. ``img_0001`` has none, since its number is the whole name, and neither has
``cam2_0001``, whose first number has too few values.
"""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from jaxmed.data.sources import identifiers as words
from jaxmed.data.sources.identifiers import (
    FEWEST_SUBJECTS,
    identifiers,
    is_patient_word,
    numbered_patient,
)
from jaxmed.data.sources.weighing import determines

FEWEST_WORDS = 10  # Fewer names without a digit are subtypes or body parts, not people.
LEAST_SHARING = 0.03  # Of the images. Fewer are stray copies.
MOST_FIELDS = 4

_DAY = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
_ANY_DAY = rf"(?<!\d)(?:{_DAY}|\d\d[-.]\d\d[-.](?:19|20)\d\d)"
_TIME = r"(?:[-_t ]| at )?[0-2]\d[-_.:]?[0-5]\d[-_.:]?[0-5]\d\d*"
_DATE = re.compile(rf"{_ANY_DAY}(?:{_TIME})?(?!\d)")
_MAGNIFICATION = re.compile(r"(?<![a-z\d])(\d{1,3}0|[2-5])x(?![a-z\d])")
_EXTENSION = re.compile(r"\.[a-z]\w{1,4}$")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_YEAR = re.compile(r"199\d|20[0-3]\d|")
_SETTING = f"{words.PORTION}|{words.SOURCE}|{words.GRADE}"
_COUNTED = re.compile(rf"(?<![a-z])({words.INDEX}|{_SETTING})[-_ .](?=\d{{1,3}}(?!\d))")
_COORDINATES = re.compile(r"(?<=[-_ .])[xyz](?=\d)|(?<![a-z])x(?=\d+[-_ .]?y\d)")
_WITHIN_SUBJECT = re.compile(rf"{words.VIEW}|(?:{words.INDEX})\d+")
_BETWEEN_SUBJECTS = re.compile(rf"(?:{_SETTING})\d+")
_NOT_A_SUBJECT = re.compile(
    rf"(?:\D*[\W_])?(?:{words.INDEX}|{_SETTING})[\W_]?(?:\d+|[a-z])|{words.VIEW}|t[12]\w{{0,2}}"
    rf"|\d+x|{_DATE.pattern}"
)
_SPLIT_WORD = re.compile(r"\b(tr|te|ts|train|training|val|valid|test|testing|aug)\b ?")
_TOKEN, _PIECE = re.compile(r"[^\W_]+"), re.compile(r"\D*\d+|\D+")


class Subjects(NamedTuple):
    """Each image's subject, which is empty if its path shows none.

    Attributes:
        unit: What the subjects are: "patient" only if the paths say so.
        origin: Where they were found, in words that hold no identifier.
        is_named: Whether a word such as "patient" or "case" introduces them.
    """

    keys: list[str]
    unit: str
    origin: str
    is_named: bool = False


def find_subjects(paths: Sequence[str], labels: Sequence[str]) -> Subjects | None:
    """Return the subjects that the paths show, if several images share one.

    Args:
        labels: Each image's class, or an empty string. A class in a name is not a subject.

    >>> names = [f"{number}_{eye}.jpg" for number in range(10, 16) for eye in ("left", "right")]
    >>> find_subjects(names, [""] * 12).keys[:4]
    ['10', '10', '11', '11']
    >>> find_subjects([f"img_{number:04}.jpg" for number in range(12)], [""] * 12)
    """
    shared = os.path.commonprefix([*paths]).rfind("/") + 1  # noqa: RUF071 (cut at a slash)
    paths = [_EXTENSION.sub("", path[shared:].casefold()) for path in paths]
    names = _Names(words.stems_with_views(paths, labels), labels)
    named = _named(paths, names)
    if named and not all(named.keys):  # Two collections, each named in its own way.
        rest = [i for i, key in enumerate(named.keys) if not key]
        if more := find_subjects([paths[i] for i in rest], [labels[i] for i in rest]):
            for i, key in zip(rest, more.keys, strict=True):
                named.keys[i] = key and f"other {key}"
            named = named._replace(unit="group")
    if named and not _is_serial_number(named.keys, labels):
        return named
    candidates = itertools.chain(
        filter(None, [named]), _in_folders(paths, labels), names.subjects()
    )
    first = next(candidates, None)
    if first and _is_serial_number(first.keys, labels):
        for other in candidates:  # As in 3_100234.png, where 3 counts the subject's images.
            if follows_classes(other.keys, labels) and not determines(other.keys, first.keys):
                return other
    return first


def could_be_subject(folder: str) -> bool:
    """Say whether a folder's name is anything but a view, a date, a site or part of a download."""
    return not _NOT_A_SUBJECT.fullmatch(folder.casefold())


def follows_classes(keys: Sequence[str], labels: Sequence[str]) -> bool:
    """Say whether most keys have images of one class only, as patients do and slice numbers not."""
    return len({*zip(keys, labels, strict=True)}) <= 1.5 * len({*keys})


def is_count(keys: Sequence[str] | set[str], density: float = 0.5) -> bool:
    """Say whether the numbers that end the keys run from 0 or 1, with few gaps."""
    numbers = {int(end[0][-9:]) for key in {*keys} if (end := re.search(r"\d+$", key))}
    return bool(numbers) and min(numbers) <= 1 and len(numbers) >= density * max(numbers)


class _Names:
    """File names, cut into words and numbers.

    Attributes:
        fields: Each name's pieces, but for those that vary within a subject, such as the view.
        rests: Each name without its class. Images whose rests are equal only share a number.
    """

    def __init__(self, stems: Sequence[str], labels: Sequence[str]) -> None:
        pieces = _cut([_TOKEN.findall(stem) for stem in _join_compounds(stems)])
        self.labels, self.class_words = labels, _class_words(pieces, labels)
        self.rests = [
            " ".join(p for p in own if p not in self.class_words[label])
            for own, label in zip(pieces, labels, strict=True)
        ]
        vocabulary = {piece for own in pieces for piece in own}
        within = {*filter(_WITHIN_SUBJECT.fullmatch, vocabulary)}
        self.fields = [[p for p in own if p not in within] for own in pieces]
        self.settings = {*filter(_BETWEEN_SUBJECTS.fullmatch, vocabulary)}
        self.numbers = {p for p in vocabulary if not p.isalpha() and not p.startswith("date")}
        classes = {word for own in self.class_words.values() for word in own if not word.isdigit()}
        self.numbers -= self.settings | classes

    def are_shared(self, keys: Sequence[str], least: float = LEAST_SHARING) -> bool:
        """Say whether over a share of the images have the key of one whose name differs."""
        counts = Counter(key for key, _ in {*zip(keys, self.rests, strict=True)} if key)
        return sum(count - 1 for count in counts.values()) > least * len(keys)

    def subjects(self) -> Iterator[Subjects]:
        """Yield each field that could be the subject: the numbers in turn, and then the words."""
        places = [[at for at, p in enumerate(own) if p in self.numbers] for own in self.fields]
        pairs = [*zip(self.fields, places, strict=True)]
        for nth in range(min(MOST_FIELDS, max(map(len, places)))):
            if keys := self._keys([own[: at[nth] + 1] if at[nth:] else [] for own, at in pairs]):
                yield Subjects(keys, "group", "a number that the file names share")
        starts = [" ".join(own[: at[0]] if at else own) for own, at in pairs]
        own_words = [_SPLIT_WORD.sub("", start).strip() for start in starts]  # Not Tr-gl and Te-gl.
        if _are_people(own_words, self.labels) and self.are_shared(starts):
            yield Subjects(starts, "group", "the words that start the file names")

    def _keys(self, starts: list[list[str]]) -> list[str]:
        """Return the subjects, if the number that ends each of these starts of names is one."""
        values = [start[-1] if start else "" for start in starts]
        distinct = {*values}
        if not FEWEST_SUBJECTS <= len(distinct - {""}) < sum(map(bool, values)):
            return []
        is_counter, is_pure = is_count(distinct), follows_classes(values, self.labels)
        if not is_pure and all(map(_YEAR.fullmatch, distinct)):
            return []

        def scope(start: list[str], label: str) -> str:
            """Return what must be equal too: all that precedes a counter, and less otherwise."""
            if is_counter:
                return " ".join(start[:-1])
            before = (p for p in start[:-1] if p not in self.class_words[label])
            return " ".join(p for p in before if not is_pure or p.isalpha() or p in self.settings)

        scopes = [*map(scope, starts, self.labels)]
        scoped = [f"{own} {value}".strip() for own, value in zip(scopes, values, strict=True)]
        # If most names go on after the number, they were made to tell a subject's images apart.
        ends = sum(rest.endswith(value) for rest, value in zip(self.rests, values, strict=True))
        if not self.are_shared(scoped, LEAST_SHARING if ends > len(values) / 2 else 0):
            return []
        runs = defaultdict[str, set[str]](set)
        for own, value in zip(scopes, values, strict=True):
            runs[own].add(value)
        starts_again = is_counter and sum(is_count(run, density=0.9) for run in runs.values()) > 1
        keys = scoped if starts_again else values
        return keys if _are_many(keys, self.labels) else []


def _join_compounds(stems: Sequence[str]) -> list[str]:
    """Make one token of a date, a UUID, and a word such as "slice" with its number."""
    text = "\0".join(stems)  # Each pattern then takes one pass.
    if len(dates := _DATE.findall(text)) > len(stems) / 2:  # Or they only look like dates.
        has_times = sum(len(date) > 10 for date in dates) > len(dates) / 2  # Likewise.
        pattern = _DATE if has_times else rf"{_ANY_DAY}(?!\d)"
        text = re.sub(pattern, lambda date: " date" + re.sub(r"\D", "", date[0]) + " ", text)
    text = _MAGNIFICATION.sub(r"view\1", text)
    text = _UUID.sub(lambda uuid: uuid[0].replace("-", ""), text)
    return _COUNTED.sub(r"\1", _COORDINATES.sub("tile", text)).split("\0")


def _cut(names: list[list[str]]) -> list[list[str]]:
    """Cut ``s01i03`` and ``12l`` after each number, but keep hashes and random codes whole.

    Those are known by their many patterns of letters and digits at one length.
    """
    pieces = {token: _PIECE.findall(token) for tokens in names for token in tokens}
    shapes = {(len(t), re.sub(r"\d+", "0", t)) for t, own in pieces.items() if len(own) > 2}
    widths = {w for w, count in Counter(w for w, _ in shapes).items() if count > 4 or w > 23}
    # The mark makes a code count as a number, even if it happens to have no digit.
    pieces |= {token: [f"{token}#"] for token in pieces if len(token) in widths}
    return [[piece for token in tokens for piece in pieces[token]] for tokens in names]


def _class_words(names: list[list[str]], labels: Sequence[str]) -> dict[str, set[str]]:
    """Return the words that stand for each class: its own, and those that only its names have."""
    sizes, overall = Counter(labels), Counter(piece for pieces in names for piece in {*pieces})
    found = {label: {*_TOKEN.findall(label.casefold())} for label in sizes}
    uses = Counter((p, label) for own, label in zip(names, labels, strict=True) for p in {*own})
    numbered = defaultdict[tuple[str, str], list[str]](list)
    for (piece, label), count in uses.items():
        word = piece.rstrip("0123456789")
        if word == piece and count == overall[piece] >= 0.9 * sizes[label] and len(sizes) > 1:
            found[label] |= set() if _WITHIN_SUBJECT.fullmatch(piece) else {piece}
        elif word != piece and word in found[label]:
            numbered[word, label].append(piece)
    for label, own in found.items():  # The class 1 is in every name, and the slice 1 is not.
        own -= {word for word in own if word.isdigit() and uses[word, label] < sizes[label]}
    for (_, label), pieces in numbered.items():  # A lone NORMAL2 is a second batch of the class.
        found[label] |= {*pieces} if len(pieces) == 1 else set()
    return found


def _named(paths: Sequence[str], names: _Names) -> Subjects | None:
    """Return the subjects that a word such as "patient" introduces, anywhere in the paths."""
    found = [numbered_patient(path) for path in paths]
    kinds, keys = {word for word, _ in found} - {""}, [key for _, key in found]
    numbers = identifiers(keys)
    counts = Counter(filter(None, numbers))
    if not counts or max(counts.values()) < 2:
        return None
    places = [path.rpartition("/") for path in paths]
    in_folders = any(key not in name for key, (*_, name) in zip(keys, places, strict=True))
    folders = {part for folder in {place[0] for place in places} for part in folder.split("/")}
    in_views = any(map(_WITHIN_SUBJECT.fullmatch, folders - {*map(str.casefold, names.labels)}))
    if all(map(is_patient_word, kinds)):
        is_subject = len(counts) > 1
    else:
        are_enough = len(counts) > max(2, len({*names.labels}))
        is_subject = are_enough and (in_folders or in_views or names.are_shared(numbers))
    unit = "case" if "case" in kinds else "group" if "id" in kinds else "patient"
    origin = f"the numbers after {min(kinds)!r} in the paths"
    return Subjects(keys, unit, origin, is_named=True) if is_subject else None


def _in_folders(paths: Sequence[str], labels: Sequence[str]) -> Iterator[Subjects]:
    """Yield each level of folders that could be the subjects, from the top."""
    places = [path.split("/")[:-1] for path in paths]
    for depth in range(max(map(len, places))):
        folders = [place[depth] if place[depth:] else "" for place in places]
        names = {*folders} - {""}
        numbered = sum(any(map(str.isdigit, name)) for name in names)
        are_many = _are_many if numbered > len(names) / 2 else _are_people
        are_shared = len(names) < sum(map(bool, folders))
        are_settings = sum(map(could_be_subject, names)) <= len(names) / 2
        are_views = len(names) < FEWEST_WORDS and _is_serial_number(folders, labels)
        if are_shared and are_many(folders, labels) and not (are_settings or are_views):
            yield Subjects(folders, "group", "the folders in the paths")


def _are_many(keys: Sequence[str], labels: Sequence[str]) -> bool:
    """Say whether there are too many keys for them to be classes, cameras or years."""
    sizes = Counter(filter(None, keys)).values()
    if len(sizes) < FEWEST_SUBJECTS:
        return False
    by_class = Counter(label for key, label in {*zip(keys, labels, strict=True)} if key)
    largest = len(keys) / 2 if median(sizes) > 1 else max(len(keys) / 5, FEWEST_SUBJECTS)
    return median(by_class.values()) >= 2 and max(sizes) <= largest


def _are_people(keys: Sequence[str], labels: Sequence[str]) -> bool:
    """Words need more evidence than numbers do."""
    return (
        len({*keys}) >= max(FEWEST_WORDS, 3 * len({*labels}))
        and _are_many(keys, labels)
        and follows_classes(keys, labels)
    )


def _is_serial_number(keys: Sequence[str], labels: Sequence[str]) -> bool:
    """Say whether the keys are 1, 2, 3… in every class, as the slices of each patient would be."""
    return is_count(keys) and not follows_classes(keys, labels)
