"""From labels as they were typed to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from shlex import quote

from jaxmed.data.record import Listing
from jaxmed.errors import JaxmedError, listing

MISSING = frozenset({"na", "n/a", "nan", "null"})  # What programs write in an empty cell.
# Such as #REF!, #DIV/0! and #N/A, in any language.
FORMULA_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/]+[!?]|(?i:#n/?[abdv])|#{3,}|Err:\d+")
SEPARATOR = re.compile(r"(?<=[^\W\d_])[-_ ]+(?=[^\W\d_])|(?<=[^\W\d_])[_ ](?=\d)")
TRUTHS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}


def fold_text(text: str) -> str:
    """Return what is left to tell two names apart, but for case, spacing and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(". ").split())


def as_number(text: str) -> Decimal | None:
    """Read a number with a decimal point or comma. Any other text gives None."""
    text = text.replace("−", "-").replace(",", ".")
    return Decimal(text) if re.fullmatch(r"[-+]?\d+(\.\d+)?", text) else None


def label_key(label: str) -> str:
    """Return what all the spellings of one class have in common.

    >>> label_key("Benign."), label_key("-1.00"), label_key("+01"), label_key("0,50")
    ('benign', '-1', '1', '0.5')
    """
    number = as_number(text := fold_text(label))
    return text if number is None else f"{number.normalize() + 0:f}"


def settle_labels(found: Listing, rename: Mapping[str, str]) -> None:
    """Skip the images with no label, rename the rest, and give each class one spelling."""
    found.skip("no label", lambda record: not record.label)
    counts = Counter(record.label for record in found.records)
    renamed: dict[str, str] = {}
    for old, new in rename.items():
        pattern = re.escape(label_key(str(old))).replace(r"\*", ".*")
        if not (matches := [label for label in counts if re.fullmatch(pattern, label_key(label))]):
            raise JaxmedError(f"there is no class {old!r} to rename: found {listing(counts)}")
        renamed = dict.fromkeys(matches, str(new).strip()) | renamed
    for label in [label for label in counts if label not in renamed]:
        if doubt := _doubt(label, counts):
            line = next(record.line for record in found.records if record.label == label)
            mark = next((m for m in "|;" if m in label), "")  # There may be hundreds of such lists.
            unwanted = f"*{mark}*" if mark else label
            raise JaxmedError(
                f"the label {label}{line and f' on line {line}'} {doubt}: leave those images out"
                f" with --rename {quote(f'{unwanted}=')}, or keep the class with"
                f" --rename {quote(f'{label}={label}')}"
            )
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        name = renamed.get(label, label)
        renamed[label] = spellings.setdefault(label_key(name), name)
    kept = {label_key(str(old)) for old, new in rename.items() if str(old) == str(new)}
    _check_twins([*filter(None, spellings.values())], kept)
    found.skip("its class is left out", lambda record: not renamed[record.label])
    if any(old != new for old, new in renamed.items()):
        found.records = [record._replace(label=renamed[record.label]) for record in found.records]


def class_order(label: str) -> tuple[int, str]:
    """Sort by name, with 2 before 10."""
    return len(label) if label.isdecimal() else 99, fold_text(label)


def _doubt(label: str, labels: Collection[str]) -> str:
    """Say why a label may be no class."""
    if FORMULA_ERROR.fullmatch(label):
        return "is a spreadsheet's error"
    is_dash = not label.strip("-–—") and not any("+" in other for other in labels)
    if is_dash or fold_text(label) in MISSING | {"?"}:
        return "may mean that there is none"
    if any(part.strip() in labels for part in re.split("[|;]", label) if part != label):
        return "lists several findings, and an image has one class"
    return ""


def _check_twins(classes: Sequence[str], asked: Collection[str]) -> None:
    """Refuse ``no_tumor`` beside ``no tumor``, or ``TRUE`` beside ``1``, unless it is ``asked``."""
    keys = [*map(label_key, classes)]
    truths = TRUTHS if {*keys} <= {*TRUTHS, "0", "1"} else {}
    firsts: dict[str, str] = {}
    for name, key in zip(classes, keys, strict=True):
        first = firsts.setdefault(truths.get(key) or SEPARATOR.sub("", key), name)
        if first != name and key not in asked and label_key(first) not in asked:
            raise JaxmedError(
                f"the labels {first!r} and {name!r} may be one class: merge them with --rename"
                f" {quote(f'{name}={first}')}, or keep both with --rename {quote(f'{name}={name}')}"
            )
