"""From labels as they were typed to classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from jaxmed.data.record import Listing
from jaxmed.errors import JaxmedError, listing

MISSING = frozenset({"na", "n/a", "nan", "null"})  # What programs write in an empty cell.


def fold_text(text: str) -> str:
    """Return what is left to tell two names apart, but for case, spacing and a full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(". ").split())


def settle_labels(found: Listing, rename: Mapping[str, str]) -> None:
    """Skip the images with no label, rename the rest, and give each class one spelling."""
    found.skip("no label", lambda record: not record.label)
    counts = Counter(record.label for record in found.records)
    renamed: dict[str, str] = {}
    for old, new in rename.items():
        pattern = re.escape(fold_text(str(old))).replace(r"\*", ".*")
        if not (matches := [label for label in counts if re.fullmatch(pattern, fold_text(label))]):
            raise JaxmedError(f"there is no class {old!r} to rename: found {listing(counts)}")
        renamed = dict.fromkeys(matches, str(new).strip()) | renamed
    for label in counts.keys() - renamed.keys():
        if fold_text(label) in MISSING:
            raise JaxmedError(
                f"the label {label} may mean that there is none: leave those images out with"
                f" --rename {label}=, or keep the class with --rename {label}={label}"
            )
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        name = renamed.get(label, label)
        renamed[label] = spellings.setdefault(fold_text(name), name)
    found.skip("its class is left out", lambda record: not renamed[record.label])
    found.records = [record._replace(label=renamed[record.label]) for record in found.records]


def class_order(label: str) -> tuple[int, str]:
    """Sort by name, with 2 before 10."""
    return len(label) if label.isdecimal() else 99, fold_text(label)
