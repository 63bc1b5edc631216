"""How people write a patient's identifier, and what they write beside it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from jaxmed.data.sources.classes import fold_text

FEWEST_SUBJECTS = 5  # A field with fewer values is a site, a scanner or a year.

# Words, as regular expressions in lower case.
PATIENT = "patient|subject|participant|person|mrn"
PERHAPS_PATIENT = "pat|pt|pid|p|subj|sub|case|id"  # "p3" may be a patch, and "case" a class.
VIEW = (
    "left|right|lt|rt|l|r|od|os|cc|mlo?|[lr]cc|[lr]mlo|ap|pa|lat|lateral|frontal|axial|coronal"
    "|sagittal|flair|adc|dwi|pre|post|before|after|baseline|followup"
)
INDEX = (  # Numbered within one subject.
    "slice|frame|tile|patch|crop|view|aug|row|col|visit|session|ses|timepoint|day|week|month"
)
PORTION = "part|batch|chunk|disk|disc|shard|download|archive|images|fold"
SOURCE = "cam|camera|scanner|device|machine|site|centre|center|hospital|clinic"
GRADE = "class|label|grade|stage|type|level"

_LEADING_WORD = re.compile(rf"^(?:(?:{PATIENT}|pat|pt|p|id|no)[\W_]*)+(?=\d)")
_NUMBERED = re.compile(rf"(?<![^\W\d_])({PATIENT}|{PERHAPS_PATIENT})(?:[\W_]?id)?[ _#.-]*(\d+)")
_VIEWS = re.compile(rf"(?:(?:[\W_]+|(?<=\d))(?:{VIEW}|v\d|(?:{INDEX})[\W_]?\d+))+(?:[\W_]\d)?$")
_LEADING_VIEWS = re.compile(rf"^(?:(?:{VIEW})(?<=\w\w\w)[\W_]+)+")  # But PA may be a place.
_VIEW_FOLDER = re.compile(rf"{VIEW}|(?:{INDEX})[\W_]?\d+|t[12](?:w|c|ce)?")
_TCGA = re.compile(r"tcga-[a-z\d]{2}-[a-z\d]{4}")


def identifier(text: str) -> str:
    """Return what is left of an identifier after all that a spreadsheet or a typist may change.

    That is letter case, accents, leading zeros, separators, and a word for "patient" in front.

    >>> {identifier(text) for text in ["007", "7", "P-07", "Patient 7"]}
    {'7'}
    >>> identifier("AB 01-12"), identifier("ab11_2"), identifier("1,024")
    ('ab1-12', 'ab11-2', '1024')
    """
    bare = unicodedata.normalize("NFKD", fold_text(text))
    bare = _LEADING_WORD.sub("", re.sub(r"(?<=\d),(?=\d{3}\b)|[\u0300-\u036f]", "", bare))
    runs = re.findall(r"\d+|[^\W\d_]+", bare)
    joined = "-".join(run.lstrip("0") or "0" for run in runs)
    return re.sub(r"(?<!\d)-|-(?!\d)", "", joined) or bare


def identifiers(texts: Sequence[str]) -> list[str]:
    """Apply ``identifier`` to a column, once for each distinct value."""
    known = {text: identifier(text) for text in {*texts}}
    return [known[text] for text in texts]


def respell(texts: Sequence[str]) -> list[str]:
    """Give each identifier one spelling: the commonest, or of equals the longest.

    >>> respell(["7", "007", "8"])
    ['007', '007', '8']
    """
    counts, spellings = Counter(texts), dict[str, str]()
    ranked = sorted(counts, key=lambda text: (-counts[text], -len(text)))
    chosen = {text: spellings.setdefault(identifier(text), text) for text in ranked}
    return [chosen[text] for text in texts]


def numbered_patient(text: str) -> tuple[str, str]:
    """Find a number that a word such as "patient" introduces. Return the word, and both together.

    Of several, the one with the surest word is taken, and then the one with the most digits.

    >>> numbered_patient("files/p10/p10032/s5.jpg"), numbered_patient("step_3")
    (('p', 'p10032'), ('', ''))
    """
    text = text.casefold()
    if barcode := _TCGA.search(text):
        return "patient", barcode[0]
    matches = _NUMBERED.finditer(text)
    best = max(matches, key=lambda m: (is_patient_word(m[1]), len(m[2])), default=None)
    return (best[1], best[0]) if best else ("", "")


def is_patient_word(word: str) -> bool:
    return word in PATIENT.split("|")


def without_views(texts: Sequence[str]) -> list[str]:
    """Reduce identifiers that were made for each view or visit to the patients in them.

    They are left as they are unless that brings some together.

    >>> without_views(["Mass_P_01_LEFT_CC", "Calc_P_01_RIGHT_MLO", "12L", "12R", "2019-001"])
    ['p_01', 'p_01', '12', '12', '2019-001']
    """
    patients = {text: numbered_patient(text) for text in {*texts}}
    are_many = len({*patients.values()}) >= FEWEST_SUBJECTS

    def reduce(text: str) -> str:
        (word, patient), folded = patients[text], text.casefold()
        rest = _LEADING_VIEWS.sub("", _VIEWS.sub("", folded))
        if rest != folded and re.search(r"\d", rest):
            return patient if patient and rest.endswith(patient) else rest
        if are_many and (word == "p" or is_patient_word(word)):
            start, _, end = folded.partition(patient)
            return start + patient if end and not end[0].isalnum() else text
        return text

    reduced = {text: reduce(text) for text in patients}
    if len({*reduced.values()}) == len(reduced):
        return [*texts]
    return [reduced[text] for text in texts]


def stems_with_views(paths: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Return each path's last part, with a number for the view if its folders name one.

    One name in two such folders is then two images of a subject. A class is not a view.

    >>> stems_with_views(["cc/71", "mlo/71", "left/71"], ["", "", "Left"])
    ['71 view0', '71 view1', '71']
    """
    classes, places = {*map(str.casefold, labels)}, [path.rpartition("/") for path in paths]
    numbers: dict[tuple[str, ...], int] = {}
    marks = {}
    for folder in dict.fromkeys(place[0] for place in places):
        views = tuple(
            n for n in filter(_VIEW_FOLDER.fullmatch, folder.split("/")) if n not in classes
        )
        marks[folder] = f" view{numbers.setdefault(views, len(numbers))}" if views else ""
    return [stem + marks[folder] for folder, _, stem in places]
